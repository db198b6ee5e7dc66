//! The `init` command: a project's first files. It never overwrites one.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use benchlab_suite::kinds::kernel;
use benchlab_suite::{Workload, model_workload};

use crate::exit::{BlameInput, Ending};
use crate::output::print;
use crate::project::{self, Project};
use crate::workflows;

const FOLDER: &str = "bench";
const SETTINGS: &str = include_str!("../../templates/benchlab.toml");
const FIRST_WORKLOAD: &str = include_str!("../../templates/first.toml");

/// Start a project here, or add workloads to it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchlab init
  benchlab init models/encoder.onnx kernels/reduce.wgsl
  benchlab init --ci")]
pub(crate) struct Args {
    /// Models (.onnx, .gguf) and kernels (.wgsl, .cu) to draft workloads for
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also write GitHub Actions workflows: a nightly run, and a comparison for pull requests
    #[arg(long)]
    ci: bool,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    let project = Project::find()?;
    let root = &project.root;
    let is_new = !root.join(project::FILE_NAME).exists();
    let mut files: Vec<_> = args
        .files
        .iter()
        .map(|file| draft(file, root))
        .collect::<Result<_>>()
        .bad_input()?;
    if is_new {
        if files.is_empty() {
            files.push((
                Path::new(FOLDER).join("first.toml"),
                FIRST_WORKLOAD.to_owned(),
            ));
        }
        files.push((project::FILE_NAME.into(), SETTINGS.to_owned()));
        files.push(("results/.gitignore".into(), "/runs/\n".to_owned()));
    }
    if args.ci {
        files.extend(workflows::for_users());
    }
    if files.is_empty() {
        print(format_args!(
            "{} is a project already; name a model or a kernel to add a workload",
            root.display()
        ))?;
    }
    for (name, text) in &files {
        let path = root.join(name);
        let created = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::File::create_new(&path));
        match created.and_then(|mut file| file.write_all(text.as_bytes())) {
            Ok(()) => print(format_args!("wrote {}", name.display()))?,
            Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_file() => {
                print(format_args!("kept {}, which exists", name.display()))?
            }
            Err(error) => {
                return Err(error).with_context(|| format!("cannot write {}", path.display()));
            }
        }
    }
    if is_new {
        print("`benchlab bench` here now runs this project's workloads")?;
    }
    Ok(Ending::Passed)
}

/// The workload file's place in the project, and its text.
fn draft(file: &Path, root: &Path) -> Result<(PathBuf, String)> {
    ensure!(file.is_file(), "there is no file {}", file.display());
    let folder = file
        .parent()
        .filter(|folder| *folder != Path::new(""))
        .unwrap_or(Path::new("."));
    let absolute = folder
        .canonicalize()?
        .join(file.file_name().unwrap_or_default());
    let written = absolute
        .strip_prefix(root.canonicalize()?)
        .map_or(absolute.clone(), |inside| Path::new("..").join(inside));
    let written = written
        .to_str()
        .with_context(|| format!("the path {} is not Unicode", file.display()))?
        .replace('\\', "/");
    let name = Workload::name_for(file, Path::new(""))?;
    let text = match file
        .extension()
        .map(|extension| extension.to_string_lossy().to_lowercase())
        .as_deref()
    {
        Some("wgsl") => kernel::draft(file, "wgsl", &written)?,
        Some("cu") => kernel::draft(file, "cuda", &written)?,
        Some("onnx") => model_workload(&name, "onnx", &written),
        Some("gguf") => model_workload(&name, "llm", &written),
        _ => bail!(
            "{} is not a model (.onnx, .gguf) or a kernel (.wgsl, .cu)",
            file.display()
        ),
    };
    Ok((Path::new(FOLDER).join(format!("{name}.toml")), text))
}
