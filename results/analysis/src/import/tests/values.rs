//! Values that are broken, garbled or not the benchmark's own, and which way is better.

use benchlab_record::Direction::{HigherIsBetter, LowerIsBetter, Neither};

use super::*;

#[test]
fn an_impossible_value_is_a_failure_in_every_format() {
    for text in [
        "name,value,unit\na,NaN,ms\n",
        "name,value,unit\na,-inf,MB\n",
        "name,value\na,0 ms\n",
        "name,value,unit\na,-1,ms/token\n",
        "name,metric,value\na,latency,0\n",
        r#"{"context": {}, "benchmarks": [{"name": "a", "real_time": 0}]}"#,
        r#"{"results": [{"command": "a", "times": [-1]}]}"#,
        r#"{"machine_info": {}, "benchmarks": [{"name": "a", "stats": {"median": 0}}]}"#,
        r#"{"entries": {"s": [{"benches": [{"name": "a", "value": 0, "unit": "ns/op"}]}]}}"#,
        r#"{"model_type": "a", "n_prompt": 8, "n_gen": 0, "avg_ts": -nan}"#,
        "| model | test | t/s |\n| a | pp8 | inf ± nan |\n",
        "[I] GPU Compute Time: min = 0 ms, median = nan ms\n",
    ] {
        let found = results("file", text);
        assert!(
            matches!(&found[..], [only] if only.contains(" failed: ")),
            "{text}: {found:?}"
        );
    }
    let possible = "name,value,unit,direction\na,0,B,\nb,-1,ms,neither\n";
    assert_eq!(
        results("file", possible),
        ["a | size | 0 bytes", "b | latency | -1000000 ns"]
    );
}

#[test]
fn llama_bench_tables_survive_bars_in_a_pattern_and_windows_consoles() {
    for sign in ["±", "┬▒", "Â±", "卤", "?", "+/-", "\u{fffd}"] {
        let text = format!(
            "| model | ot | test | t/s |\n| m | ffn_(up|down)=CPU | pp8 | 380.50 {sign} 1.40 |\n"
        );
        let expected = "m/pp8/ot=ffn_(up|down)=CPU | tokens-per-second | 380.5 tokens/s";
        assert_eq!(results("file", &text), [expected], "{sign}");
    }
}

#[test]
fn hyperfine_gives_no_command_the_memory_of_an_earlier_one() {
    let command = |(name, size)| {
        format!(r#"{{"command": "{name}", "times": [1], "memory_usage_byte": [{size}]}}"#)
    };
    let commands = [("a", 500), ("b", 500), ("c", 900)].map(command).join(",");
    let mut found = results("file", &format!(r#"{{"results": [{commands}]}}"#));
    found.retain(|line| line.contains("memory"));
    assert_eq!(
        found,
        ["a | peak-memory | 500 bytes", "c | peak-memory | 900 bytes"]
    );
}

#[test]
fn a_name_gives_the_direction_that_a_unit_does_not_and_is_called_a_guess() {
    let options = Options::default();
    for (row, direction, guess) in [
        ("a,throughput,,", HigherIsBetter, Some("higher")),
        ("top1_accuracy,,%,", HigherIsBetter, Some("higher")),
        ("a,,,", LowerIsBetter, Some("lower")),
        ("throughput test,,ms,", LowerIsBetter, None),
        ("a,throughput,,neither", Neither, None),
    ] {
        let text = format!("name,metric,unit,direction,value\n{row},5\n");
        let (history, taken) = stored(read("file", &text, &options).unwrap());
        assert_eq!(history.series[0].key.direction, direction, "{row}");
        let said = taken
            .guessed
            .first()
            .and_then(|one| one.what.split(' ').next());
        assert_eq!(said, guess, "{row}");
    }
}
