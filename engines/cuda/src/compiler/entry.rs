//! What the compiler says of each kernel, read from its PTX and its log.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Mangled, unless the kernel is `extern "C"`.
    pub symbol: String,
    /// The size of each parameter, in order.
    pub parameter_bytes: Vec<usize>,
    pub registers: Option<usize>,
    /// A thread's registers that did not fit, and went to memory.
    pub spilled_bytes: usize,
    /// Statically declared.
    pub shared_bytes: usize,
    /// Whether it uses an `extern __shared__` array, whose size only a launch can give.
    pub needs_dynamic_shared: bool,
}

pub(super) fn read(ptx: &str, log: &str) -> Vec<Entry> {
    let dynamic: Vec<_> = ptx.lines().filter_map(dynamic_shared_array).collect();
    let declarations = ptx.split(".entry ").skip(1);
    declarations
        .filter_map(|declaration| {
            let (symbol, rest) = declaration.split_once('(')?;
            let (parameters, rest) = rest.split_once(')')?;
            // A kernel whose address is taken is first declared with no body.
            if rest.matches([';', '{']).next() == Some(";") {
                return None;
            }
            let mut names =
                rest.split(|letter: char| letter.is_whitespace() || ",;[]+".contains(letter));
            let symbol = symbol.trim();
            let mut reports = log.split("Compiling entry function '");
            let report = reports.find(|report| report.split('\'').next() == Some(symbol));
            let figure = |unit| number_before(report?, unit);
            Some(Entry {
                symbol: symbol.to_owned(),
                parameter_bytes: parameters.split(',').filter_map(size).collect(),
                registers: figure(" registers"),
                spilled_bytes: figure(" bytes spill stores").unwrap_or(0),
                shared_bytes: figure(" bytes smem").unwrap_or(0),
                needs_dynamic_shared: names.any(|name| dynamic.contains(&name)),
            })
        })
        .collect()
}

impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "kernel `{}`: ", self.symbol)?;
        if let Some(registers) = self.registers {
            write!(formatter, "{registers} registers, ")?;
        }
        let (spilled, shared) = (self.spilled_bytes, self.shared_bytes);
        write!(
            formatter,
            "{spilled} bytes spilled, {shared} bytes of static shared memory"
        )
    }
}

/// The name in `.extern .shared .align 16 .b8 name[];`.
fn dynamic_shared_array(line: &str) -> Option<&str> {
    let declaration = line.strip_prefix(".extern .shared")?;
    declaration.strip_suffix("[];")?.rsplit(' ').next()
}

/// Of `.param .u64 name` or `.param .align 4 .b8 name[12]`.
fn size(parameter: &str) -> Option<usize> {
    let bits = parameter.split_whitespace().find_map(|word| {
        let digits = word.strip_prefix('.')?.strip_prefix(['b', 'u', 's', 'f'])?;
        digits.parse::<usize>().ok()
    })?;
    let count = match parameter.split_once('[') {
        Some((_, count)) => count.trim_end().trim_end_matches(']').parse().ok()?,
        None => 1,
    };
    Some(bits / 8 * count)
}

fn number_before(text: &str, unit: &str) -> Option<usize> {
    text.split_once(unit)?.0.rsplit(' ').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kernel_gets_its_own_figures() {
        let ptx = ".visible .entry scale\n(\n\t.param .u64 scale_param_0\n)\n;\n\
                   .visible .entry scale(\n\t.param .u64 .ptr .align 1 scale_param_0,\n\
                   \t.param .align 4 .b8 scale_param_1[12],\n\t.param .f32 scale_param_2\n)\n{}\n\
                   .visible .entry scale_all()\n{}";
        let log = "ptxas info : Compiling entry function 'scale_all' for 'sm_80'\n\
                   0 bytes stack frame, 0 bytes spill stores\nUsed 4 registers\n\
                   ptxas info : Compiling entry function 'scale' for 'sm_80'\n\
                   8 bytes stack frame, 24 bytes spill stores\nUsed 255 registers, 1024 bytes smem";
        let found = read(ptx, log);
        let figures = |entry: &Entry| (entry.registers, entry.spilled_bytes, entry.shared_bytes);
        assert_eq!(found[0].parameter_bytes, [8, 12, 4]);
        assert_eq!(figures(&found[0]), (Some(255), 24, 1024));
        assert!(found[1].parameter_bytes.is_empty());
        assert_eq!(figures(&found[1]), (Some(4), 0, 0));
    }
}
