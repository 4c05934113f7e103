use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use throughline_core::Author;
use throughline_engine::{Address, NewPin, PinReach};

use crate::{args::Global, failure::usage, output};

#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  throughline pin add --session demo 'The staging database is read-only.'
  throughline pin add 'Run the linter before every commit.' --project
  throughline pin add --user 'Never push to main.'
  throughline pin remove 3")]
pub enum Pin {
    /// Add a pin, and print its id
    #[command(after_help = "Example:\n  throughline pin add --project 'Run the linter before every commit.'")]
    Add {
        /// The fact or rule, word for word
        #[arg(required_unless_present = "project")]
        text: Option<String>,
        #[command(flatten)]
        place: Place,
    },
    /// List the pins that hold in a session, or in this folder
    #[command(after_help = "Example:\n  throughline pin list --session demo")]
    List {
        #[command(flatten)]
        place: Place,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a pin
    #[command(after_help = "Example:\n  throughline pin remove 3")]
    Remove {
        /// Its id
        id: u64,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(Args)]
#[group(multiple = false)]
pub struct Place {
    /// In one session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// In every session that works in this folder [default: the current one]
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".")]
    project: Option<PathBuf>,
    /// In all your sessions
    #[arg(long)]
    user: bool,
}

impl Place {
    fn address(&self, global: &Global) -> Result<Address> {
        let mut address = global.address(self.session.as_deref());
        if let Some(folder) = &self.project {
            // A log from another machine may name a folder that is not here.
            let full = folder.canonicalize().ok().or_else(|| folder.is_absolute().then(|| folder.clone()));
            let full = full.ok_or_else(|| usage(format!("--project: there is no folder {}", folder.display())))?;
            address.project = Some(full.to_string_lossy().into_owned());
        }
        Ok(address)
    }

    /// In `--project TEXT` the flag has taken the text for its folder.
    fn give_back_text(&mut self) -> Option<String> {
        self.project.replace(".".into()).filter(|taken| !taken.is_dir())?.into_os_string().into_string().ok()
    }

    fn reach(&self) -> Result<PinReach> {
        match self {
            Self { session: Some(_), .. } => Ok(PinReach::Session),
            Self { project: Some(_), .. } => Ok(PinReach::Project),
            Self { user: true, .. } => Ok(PinReach::User),
            _ => Err(usage("say where the pin holds: --session ID, --project or --user")),
        }
    }
}

impl Pin {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Add { text, mut place } => {
                let text = text.or_else(|| place.give_back_text()).ok_or_else(|| usage("give the pin's text"))?;
                let address = place.address(global)?;
                let reach = place.reach()?;
                Ok(output::line(global.engine().await?.pin(&address, NewPin::new(reach, text)).await?)?)
            }
            Self::List { place, json } => list(&place, json, global).await,
            Self::Remove { id, place } => {
                global.existing_engine().await?.unpin(&place.address(global)?, Author::User, id).await?;
                output::note(format_args!("removed pin {id}"));
                Ok(())
            }
        }
    }
}

async fn list(place: &Place, as_json: bool, global: &Global) -> Result<()> {
    let mut address = place.address(global)?;
    address.project.take_if(|_| place.user);
    let pins = global.engine_for_reading().await?.pins(&address).await?;
    if as_json {
        return output::json(&pins.iter().map(throughline_core::Pin::listing).collect::<Vec<_>>());
    }
    if pins.is_empty() {
        output::note("no pins hold here; a session's own are listed with --session ID");
    }
    for pin in pins {
        let author = pin.author.name();
        output::line(format_args!(
            "{}\t{}\tby the {author}\t{}",
            pin.id,
            pin.scope.name(),
            output::one_line(&pin.text)
        ))?;
    }
    Ok(())
}
