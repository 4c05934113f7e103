use anyhow::{Result, bail};
use clap::Args;

use super::maintain::list_damage;
use crate::{
    app,
    args::{Global, store_url},
    output,
};

#[derive(Args)]
#[command(after_help = "\
The source stays as it is. Run it again to go on after a break, or to bring the copy up to date.

Examples:
  throughline copy --to postgres://throughline@db.internal/archive
  throughline copy --store @postgres-url.txt --to sqlite:backup.db")]
pub struct Copy {
    /// An empty store, or an earlier copy: postgres://... or sqlite:PATH, or @FILE that holds one
    #[arg(long, value_name = "STORE", value_parser = store_url)]
    to: String,
}

impl Copy {
    pub async fn run(self, global: &Global) -> Result<()> {
        let in_home = format!("sqlite://{}", throughline::archive_file(app::home(global)?).display());
        let source = global.store.as_ref().unwrap_or(&in_home);
        let bar = output::counter("sessions");
        let advance = |done, total| {
            bar.set_length(total);
            bar.set_position(done);
        };
        let copied = throughline_store::copy(source, &self.to, advance).await?;
        drop(bar);
        output::line(format_args!(
            "copied {} of {} sessions; the target has all {} messages, read back and verified",
            copied.written, copied.sessions, copied.messages
        ))?;
        list_damage(&copied.damaged)?;
        if !copied.is_current {
            bail!("the source changed meanwhile; stop what writes to it, and run this again to copy the rest");
        }
        Ok(())
    }
}
