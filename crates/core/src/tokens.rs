use crate::{Image, Item, Message};

/// Roles and separators around a message.
const MESSAGE_OVERHEAD: usize = 4;
/// The frame and id of a call or result.
const TOOL_OVERHEAD: usize = 4;
/// Claude scales pictures down to about this; OpenAI's tiles and patches stay below it.
const MAX_IMAGE_TOKENS: usize = 1_600;
const MIN_IMAGE_TOKENS: usize = 85;
const PIXELS_PER_TOKEN: u64 = 750;

/// Counts tokens as some model does.
pub trait TokenCounter: Send + Sync {
    /// Names the vocabulary. Stored counts are reused only under the same name.
    fn name(&self) -> &str;

    /// The tokens in a text.
    fn count(&self, text: &str) -> usize;

    /// What a picture costs: by its area, or a flat allowance where its size is unknown.
    fn image(&self, image: &Image) -> usize {
        let by_area = |(width, height): (u32, u32)| (u64::from(width) * u64::from(height)).div_ceil(PIXELS_PER_TOKEN);
        let tokens = image.size.and_then(|size| usize::try_from(by_area(size)).ok());
        tokens.unwrap_or(MAX_IMAGE_TOKENS).clamp(MIN_IMAGE_TOKENS, MAX_IMAGE_TOKENS)
    }

    /// What one item of a message costs.
    fn item(&self, item: &Item) -> usize {
        match item {
            Item::Text(text) => self.count(&text.text) + 1,
            Item::Reasoning(reasoning) => self.count(&reasoning.text) + 1,
            Item::Image(image) => self.image(image),
            Item::Opaque(opaque) => self.count(&opaque.text) + opaque.extra_tokens + 1,
            Item::Call(call) => self.count(&call.name) + self.count(&call.arguments) + TOOL_OVERHEAD,
            Item::Result(result) => {
                let images: usize = result.images.iter().map(|image| self.image(image)).sum();
                self.count(&result.text) + images + TOOL_OVERHEAD
            }
        }
    }

    /// What a message costs in a request.
    fn message(&self, message: &Message) -> usize {
        MESSAGE_OVERHEAD + message.items().iter().map(|item| self.item(item)).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::O200k;

    #[test]
    fn counts_are_real_not_a_quarter_of_the_characters() {
        assert_eq!(O200k.count("hello world"), 2);
        assert!(O200k.count(&"数据库迁移失败了".repeat(500)) > 1_500);
    }

    #[test]
    fn a_picture_costs_by_its_area_not_its_bytes() {
        let bytes = "A".repeat(3_000_000);
        assert_eq!(O200k.image(&Image::new(&bytes, Some((750, 200)))), 200);
        assert_eq!(O200k.image(&Image::new(&bytes, Some((u32::MAX, u32::MAX)))), MAX_IMAGE_TOKENS);
        assert_eq!(O200k.image(&Image::new(&bytes, None)), MAX_IMAGE_TOKENS);
    }
}
