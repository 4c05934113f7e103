//! The subjects of items that declare, load or withdraw tools, or change settings.
//!
//! A tool's definition and whether it is on are two subjects. So the definition stays for as long as a later item
//! switches the tool on or off by its name.

use throughline_core::{digest, tools::loaded_subject};

use crate::json::Object;

/// The tools that a result loads.
pub(super) fn loaded_by(result: &Object<'_>) -> Vec<String> {
    match &*result.kind() {
        "tool_search_output" => names(&result.objects("tools")).iter().map(|name| loaded_subject(name)).collect(),
        "tool_search_tool_result" => referred_to(&result.object("content").objects("tool_references")),
        "tool_result" => referred_to(&result.objects("content")),
        _ => Vec::new(),
    }
}

fn referred_to(blocks: &[Object<'_>]) -> Vec<String> {
    let references = blocks.iter().filter(|block| block.kind() == "tool_reference");
    references.map(|reference| loaded_subject(&reference.word("tool_name"))).collect()
}

/// The tools and settings that an item changes.
pub(super) fn changed_by(item: &Object<'_>) -> Vec<String> {
    match &*item.kind() {
        "additional_tools" => subjects(&item.objects("tools")),
        "tool_addition" | "tool_removal" => {
            let tool = item.object("tool");
            subjects(&[if tool.has("definition") { tool.object("definition") } else { tool.clone() }])
        }
        "configuration_update" => updated_by(item),
        _ => Vec::new(),
    }
}

fn updated_by(update: &Object<'_>) -> Vec<String> {
    let mut changed = Vec::new();
    for (setting, _) in update.fields().filter(|(key, _)| !matches!(*key, "type" | "id" | "tools") && update.has(key)) {
        let parts: Vec<_> = update.object(setting).fields().map(|(part, _)| format!("{setting}.{part}")).collect();
        changed.extend(if parts.is_empty() { vec![setting.to_owned()] } else { parts });
    }
    let tools = update.object("tools");
    changed.extend(tools.has("replace").then(|| "all tools".to_owned()));
    for change in ["replace", "add", "remove"] {
        changed.extend(subjects(&tools.objects(change)));
    }
    changed
}

fn subjects(tools: &[Object<'_>]) -> Vec<String> {
    let mut subjects = Vec::new();
    for tool in tools {
        if tool.kind().contains("reference") {
            // A reference can name a whole namespace, or a few methods of a server.
            subjects.push(format!("state of {}", name(tool).unwrap_or_else(|| digest(tool.json()))));
            continue;
        }
        for name in names(std::slice::from_ref(tool)) {
            subjects.extend([format!("definition of {name}"), format!("state of {name}")]);
        }
    }
    subjects
}

/// The names of tools, and of those in their namespaces.
fn names(tools: &[Object<'_>]) -> Vec<String> {
    let of_tool = |tool: &Object<'_>| {
        let own = name(tool).unwrap_or_else(|| digest(tool.json()));
        let members = names(&tool.objects("tools"));
        if members.is_empty() { vec![own] } else { members.iter().map(|member| format!("{own}.{member}")).collect() }
    };
    tools.iter().flat_map(of_tool).collect()
}

fn name(tool: &Object<'_>) -> Option<String> {
    let group = ["namespace", "server_name"].iter().find_map(|key| tool.name(key));
    let own = tool.name("name")?;
    Some(group.map_or_else(|| own.clone(), |group| format!("{group}.{own}")))
}
