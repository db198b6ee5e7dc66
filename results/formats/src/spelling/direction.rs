//! What a metric's name suggests, where its unit does not show which way is better.

use benchlab_record::Direction;
use benchlab_record::words::is_among;

const HIGHER: &str = "accuracy auc bandwidth bleu coverage efficiency f1 flops fps gflops goodput \
    hit iops ips ndcg occupancy psnr qps recall rouge rps score speed speedup ssim success \
    tflops throughput tps tput utilisation utilization";
/// These count only where no other word does, because of `error rate` and `mixed precision`.
const PERHAPS_HIGHER: &str = "acc map ops precision rate";
const TIMES: &str = "duration elapsed latency runtime time ttft";
const LOWER: &str = "allocations allocs cost cycles energy error errors failure failures \
    instructions loss memory miss misses ms ns overhead perplexity power rss us wer";

/// The last word that suggests one decides, as `bandwidth` does in `memory bandwidth`.
pub(crate) fn suggested_by(name: &str) -> Option<Direction> {
    let words = words(name);
    let suggestion = |(place, word): (usize, &String)| {
        let is_per_second = is_among(word, "s sec second")
            && place > 0
            && (words[place - 1] == "per" || name.ends_with(&format!("/{word}")));
        if is_per_second || is_among(word, HIGHER) {
            Some(Direction::HigherIsBetter)
        } else {
            (is_among(word, TIMES) || is_among(word, LOWER)).then_some(Direction::LowerIsBetter)
        }
    };
    let perhaps = words.iter().any(|word| is_among(word, PERHAPS_HIGHER));
    let clear = words.iter().enumerate().rev().find_map(suggestion);
    clear.or(perhaps.then_some(Direction::HigherIsBetter))
}

pub(crate) fn names_a_time(metric: &str) -> bool {
    words(metric).iter().any(|word| is_among(word, TIMES))
}

/// In lower case, split at capitals too, and without settings such as `memory=pinned`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for piece in name
        .split(['/', ',', ' '])
        .filter(|piece| !piece.contains('='))
    {
        for letter in piece.chars() {
            if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
                spaced.push(' ');
            }
            spaced.push(letter);
        }
        spaced.push(' ');
    }
    let words = benchlab_record::words::words(&spaced);
    words.map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use Direction::{HigherIsBetter, LowerIsBetter};

    use super::*;

    #[test]
    fn the_last_telling_word_decides() {
        for (name, direction) in [
            ("throughput", Some(HigherIsBetter)),
            ("tokensPerSecond", Some(HigherIsBetter)),
            ("decode tok/s", Some(HigherIsBetter)),
            ("memory_bandwidth", Some(HigherIsBetter)),
            ("throughput/memory=pinned", Some(HigherIsBetter)),
            ("frame-rate", Some(HigherIsBetter)),
            ("error_rate", Some(LowerIsBetter)),
            ("throughput-test/latency", Some(LowerIsBetter)),
            ("parse/small", None),
            ("parse/speedy", None),
        ] {
            assert_eq!(suggested_by(name), direction, "{name}");
        }
    }
}
