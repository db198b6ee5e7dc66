//! A CSV as people save it gives what a clean one gives, or a message that names the cause.

use super::*;

pub(super) const CLEAN: &str =
    "name,value,unit,date\ncafé,1250.5,ms,2024-03-04\ncafé,1.125,ms,2024-03-15\n";

fn points(text: &str, options: &Options) -> (Vec<String>, String) {
    let file = read("file", text, options).unwrap_or_else(|error| panic!("{text}: {error:#}"));
    let (history, _) = stored(file);
    (lines(&history), origin(&history))
}

#[test]
fn saved_forms_give_the_same_points() {
    let options = Options::default();
    let clean = points(CLEAN, &options);
    assert_eq!(
        clean.0,
        [
            "café | latency | 1250500000 ns",
            "café | latency | 1125000 ns"
        ]
    );
    assert_eq!(clean.1, "imported 2024-03-04T00:00:00Z -");
    for text in [
        "sep=;\r\nNightly;;;\r\n;;;\r\nSeries;VALUE;Unit;Date\r\ncafé;1.250,5;MS;04.03.2024\r\n;;;\r\ncafé;1,125;ms;15.03.2024",
        "date\tbenchmark\tvalue (ms)\tnote\n4/3/2024\tcafe\u{301}\t1,250.5\t\"two\nlines\"\n15/3/2024\tcafé\t1.125\t\n",
        "name, value, date,\n,ms,,\ncafé, 1.2505e3, 3/4/2024,\ncafé, 1.125, 3/15/2024,\nTotal, 1251.625,,\n",
        "name,value,date\ncafé,1250.5 ms,45355\nname,value,date\n,n/a,45360\ncafé,1125 µs,45366\n",
    ] {
        assert_eq!(points(text, &options), clean, "{text}");
    }
}

#[test]
fn doubt_and_damage_are_refused_with_line_and_remedy() {
    for (text, message) in [
        (
            "name;value\na;1\n\na;1.250\n",
            "line 4 has `1.250`, which is ambiguous",
        ),
        (
            "name,value\na,\"1,250\"\n",
            "--decimal point or --decimal comma",
        ),
        (
            "name,value,date\na,1,01/02/2024\n",
            "line 2 has `01/02/2024`, which is ambiguous; pass --dates",
        ),
        (
            "name,value,date\na,1,13/02/2024\na,1,02/14/2024\n",
            "with the day first, but line 3",
        ),
        (
            "name,value,date\na,1,soon\n",
            "line 2: `soon` is not a date",
        ),
        (
            "name,value\na,1\nb,#DIV/0!\n",
            "line 3: the value `#DIV/0!` is not a finite number",
        ),
        ("name,value,dirty\na,1,perhaps\n", "`dirty` is `perhaps`"),
        (
            "name,value\na,1,5\n",
            "line 2: it has 3 fields, and the header has 2",
        ),
        ("name,value,unit\na,1,5\n", "decimal comma"),
        ("name,value,date\na,1,2024-01-01\na,1", "cut short"),
        (
            "name,value\n\"a,1\nb,2\n",
            "line 2: a quote is opened and never closed",
        ),
        ("name,value\n,1\n", "has no name"),
        ("name,value,index\na,1,0.5\n", "not a whole number"),
        (
            "name,value,value\na,1,2\n",
            "two columns are headed `value`",
        ),
        ("name,value\n", "holds no results"),
        ("test,seconds\na,1\n", "A CSV needs a header"),
    ] {
        let error = read("file", text, &Options::default())
            .err()
            .unwrap_or_else(|| panic!("{text} was taken"));
        assert!(format!("{error:#}").contains(message), "{text}: {error:#}");
    }
}

#[test]
fn options_settle_the_doubt() {
    let options = Options {
        dates: Some(DateOrder::DayFirst),
        decimal: Some(DecimalMark::Comma),
        ..Options::default()
    };
    let (lines, origin) = points("name;value;date\na;1.250;01/02/2024\n", &options);
    assert_eq!(lines, ["a | value | 1250 "]);
    assert_eq!(origin, "imported 2024-02-01T00:00:00Z -");
}

#[test]
fn a_benchmark_may_be_called_total() {
    let (lines, _) = points(
        "name,value,unit\na,1,B\nb,2,B\ntotal,3,B\n",
        &Options::default(),
    );
    assert_eq!(lines[2], "total | size | 3 bytes");
}

#[test]
fn the_ends_of_an_interval_show_the_decimal_mark_too() {
    let options = Options::default();
    let text = "name;value;low;high\na;12;11,125;12,5\n";
    let (history, _) = stored(read("file", text, &options).unwrap());
    assert_eq!(history.series[0].points[0].interval(), Some((11.125, 12.5)));
}
