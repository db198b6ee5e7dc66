//! Guesses at a kernel's sizes that keep it within its buffers, and its work within seconds.

use toml::Value;

/// Parts of names, in lower case, whose usual value is not a size of the problem.
const SMALL_NUMBERS: [(&[&str], i64); 3] = [
    (&["offset", "pad", "start", "seed", "flag", "mode"], 0),
    (
        &[
            "batch", "channel", "head", "group", "dilation", "iter", "step", "repeat", "round",
            "radius",
        ],
        1,
    ),
    (&["kernel", "filter", "window", "ksize"], 3),
];
/// Where a kernel has these, it may write one value for many threads.
const REDUCING: [&str; 5] = [
    "workgroup_id",
    "subgroup_invocation_id",
    "__shared__",
    "__shfl_down_sync",
    "__shfl_xor_sync",
];

pub(super) struct Sizes {
    /// The value of the axis `n`.
    pub n: u32,
    /// Whether buffers hold `n` by `n` elements, as they must if uniforms are rows and columns.
    is_square: bool,
    pub outputs_may_be_shorter: bool,
    /// Whether an output may have a value for each workgroup, and so depend on their size.
    pub may_reduce: bool,
}

impl Sizes {
    /// `numbers` names the whole numbers among the uniforms. A kernel with no loop does a fixed
    /// amount of work in each thread; each loop may multiply that by `n`.
    pub(super) fn guess(tokens: &[&str], numbers: &[String], is_two_dimensional: bool) -> Self {
        let is_loop = |token: &&&str| matches!(**token, "for" | "while" | "loop");
        let loops = tokens.iter().filter(is_loop).count();
        let lengths = numbers
            .iter()
            .filter(|name| small_number(name).is_none())
            .count();
        let is_square = is_two_dimensional || lengths > 1 || (lengths == 1 && loops > 0);
        let n = match (is_square, loops) {
            (false, 0) => 1 << 20,
            (false, _) => 4096,
            (true, 0) => 1024,
            (true, 1) => 256,
            (true, _) => 64,
        };
        let may_reduce = !is_two_dimensional && tokens.iter().any(|token| REDUCING.contains(token));
        let may_be_by_row = !is_two_dimensional && (is_square || loops > 0);
        // A convolution has more of them than a matrix product, and loses its border.
        let may_shrink = numbers.len() > 3 || lengths < numbers.len();
        Self {
            n,
            is_square,
            outputs_may_be_shorter: may_reduce || may_be_by_row || (is_square && may_shrink),
            may_reduce,
        }
    }

    pub(super) fn threads(&self, is_two_dimensional: bool) -> Value {
        match is_two_dimensional {
            true => vec!["n", "n"].into(),
            false => self.length(0, 1),
        }
    }

    /// Of a buffer with `head` values, and then `each` for every element.
    pub(super) fn length(&self, head: usize, each: usize) -> Value {
        let head = (head > 0).then(|| format!("{head} + "));
        let each = (each > 1).then(|| format!("{each} * "));
        let elements = if self.is_square { "n * n" } else { "n" };
        format!(
            "{}{}{elements}",
            head.unwrap_or_default(),
            each.unwrap_or_default()
        )
        .into()
    }
}

/// A whole number is most often a size, and a real one a factor.
pub(super) fn uniform(name: &str, is_float: bool) -> Value {
    match is_float {
        true => 1.0.into(),
        false => small_number(name).map_or("n".into(), Value::from),
    }
}

fn small_number(name: &str) -> Option<i64> {
    let name = name.to_lowercase();
    let fits = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    SMALL_NUMBERS
        .iter()
        .find(|(parts, _)| fits(parts))
        .map(|(_, value)| *value)
}
