//! A user's own file, which was most likely written for nvcc.

use benchlab_engine::{EngineError, Result};

use super::nvcc::Nvcc;
use super::nvrtc::{Answer, Request};
use super::{Binary, Compiler, PROGRAM_NAME, entry, no_such_kernel, standard_headers};
use crate::program::{Author, Source};

/// How NVRTC and nvcc say that a header is missing.
const MISSING_HEADER: [&str; 2] = ["open source file", "No such file"];
/// How NVRTC ends its complaints of host functions and variables.
const HOST_CODE: &str = "not allowed in JIT mode";

const ABOUT_HOST_CODE: &str = "Host code is `main`, or any other function with no `__device__`. \
    Only nvcc compiles it, and neither CUDA_PATH nor PATH has one that suits the driver. To do \
    without, put it between `#ifndef __CUDACC_RTC__` and `#endif`.\n";
const ABOUT_HEADERS: &str = "If that header is your own, add its folder to the workload's \
    `include`. If it is one of CUDA's that `benchlab setup nvrtc` does not fetch, set CUDA_PATH to \
    a toolkit's folder. If only host code needs it, put both between `#ifndef __CUDACC_RTC__` and \
    `#endif`.\n";

/// With NVRTC if it can, since then every host gets the same code, and otherwise with nvcc.
pub(super) fn compile(compiler: &Compiler, source: &Source) -> Result<Binary> {
    let standard = standard_headers::ALL
        .iter()
        .map(|(name, text)| (*name, text.as_str()));
    let own = source
        .headers
        .iter()
        .map(|(name, text)| (name.as_str(), text.as_str()));
    let request = Request {
        name: PROGRAM_NAME,
        text: &source.text,
        headers: &standard.chain(own).collect::<Vec<_>>(),
        entries: &source.entries,
        options: &compiler.options(Author::User),
    };
    // As it is first, because a file that was written for NVRTC may declare the C library's names.
    let with_c_library = format!("{}{}", standard_headers::IMPLIED, source.text);
    let mut logs = Vec::new();
    for text in [&source.text, &with_c_library] {
        let request = Request { text, ..request };
        match Binary::new(compiler.nvrtc.compile(&request)?, source, compiler.name())? {
            Ok(binary) => return Ok(binary),
            Err(log) => logs.push(without_entries(compiler, source, &request, log)?),
        }
    }
    let mut log = logs
        .into_iter()
        .min_by_key(|log| log.matches("error").count())
        .unwrap_or_default();
    if let Some(nvcc) = Nvcc::find(compiler.newest) {
        let answer = nvcc.compile(source, compiler.architecture)?;
        match Binary::new(answer, source, format!("nvcc {}", nvcc.version))? {
            Ok(binary) => return Ok(binary),
            Err(own) if log.contains(HOST_CODE) || lacks_header(&log) => log = own,
            // Both have found the same mistake, or nvcc lacks a host compiler.
            Err(_) => {}
        }
    }
    Err(EngineError::invalid(explain(&source.name, &log)))
}

/// A table shows only the start of the first line, so that says what matters most.
fn explain(name: &str, log: &str) -> String {
    // NVRTC's own advice is of a flag that users cannot give, and that would not help.
    let lines = log
        .lines()
        .filter_map(|line| line.split(". Consider using -default-device").next());
    let lines: Vec<_> = lines.collect();
    let first = lines.iter().find(|line| line.contains("error"));
    let first = first.or(lines.first()).copied().unwrap_or_default();
    let log = lines.join("\n");
    if log.contains(HOST_CODE) {
        let summary = "guard its host code with `#ifndef __CUDACC_RTC__`, or install nvcc";
        return format!("{name}: {summary}\n{ABOUT_HOST_CODE}{log}");
    }
    let advice = if lacks_header(&log) {
        ABOUT_HEADERS
    } else {
        ""
    };
    format!("{first}\n{advice}{name} does not compile:\n{log}")
}

fn lacks_header(log: &str) -> bool {
    MISSING_HEADER.iter().any(|words| log.contains(words))
}

/// NVRTC reports a wrong entry name as an error in a file of its own making. Gives the log of the
/// source's own errors, or fails if only a name is wrong.
fn without_entries(
    compiler: &Compiler,
    source: &Source,
    request: &Request<'_>,
    log: String,
) -> Result<String> {
    let is_named = |entry: &&String| log.contains(&format!("nv_mangled_name {entry}\n"));
    let Some(entry) = source.entries.iter().find(is_named) else {
        return Ok(log);
    };
    match compiler.nvrtc.compile(&Request {
        entries: &[],
        ..*request
    })? {
        Answer::Compiled { ptx, .. } => Err(no_such_kernel(source, entry, &entry::read(&ptx, ""))),
        Answer::Rejected { log } => Ok(log),
    }
}
