//! JUnit XML: a suite for each host and a test for each gate.

use std::collections::BTreeMap;
use std::io;

use benchlab_gates::Gate;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::gate::{GateRow, Judgement, Verdict};
use crate::text;

/// The suite that holds problems with the history, which belong to no host.
const STORE: &str = "store";

pub(super) fn write(judgement: &Judgement, strict: bool) -> io::Result<Vec<u8>> {
    let problem = |problem| GateRow::new("history", STORE, Gate::Readable, Verdict::Fail, problem);
    let problems: Vec<_> = judgement.problems.iter().map(problem).collect();
    let all: Vec<_> = judgement.gates.iter().chain(&problems).collect();
    let mut by_host: BTreeMap<&str, Vec<&GateRow>> = BTreeMap::new();
    for &gate in &all {
        by_host.entry(&gate.host).or_default().push(gate);
    }
    let mut writer = Writer::new_with_indent(Vec::new(), b' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    group(
        &mut writer,
        ("testsuites", "benchlab"),
        &all,
        strict,
        |writer| {
            by_host.iter().try_for_each(|(host, gates)| {
                group(writer, ("testsuite", host), gates, strict, |writer| {
                    gates
                        .iter()
                        .try_for_each(|gate| test_case(writer, gate, strict))
                })
            })
        },
    )?;
    Ok([writer.into_inner(), b"\n".to_vec()].concat())
}

/// The element that says how a test ended. Only `pass` and `improved` look like a pass.
fn ending(verdict: Verdict, strict: bool) -> &'static str {
    match verdict {
        Verdict::Pass | Verdict::Improved => "system-out",
        _ if verdict.fails(strict) => "failure",
        _ => "skipped",
    }
}

fn group(
    writer: &mut Writer<Vec<u8>>,
    (element, name): (&str, &str),
    gates: &[&GateRow],
    strict: bool,
    content: impl FnOnce(&mut Writer<Vec<u8>>) -> io::Result<()>,
) -> io::Result<()> {
    let count = |kind| {
        gates
            .iter()
            .filter(|gate| ending(gate.verdict, strict) == kind)
            .count()
            .to_string()
    };
    (writer.create_element(element))
        .with_attribute(("name", &*line(name)))
        .with_attribute(("tests", &*gates.len().to_string()))
        .with_attribute(("failures", &*count("failure")))
        .with_attribute(("errors", "0"))
        .with_attributes((element == "testsuite").then_some(("skipped", &*count("skipped"))))
        .write_inner_content(content)?;
    Ok(())
}

fn test_case(writer: &mut Writer<Vec<u8>>, gate: &GateRow, strict: bool) -> io::Result<()> {
    let show = benchlab_record::units::display;
    let figures = gate.history.as_ref().map(|check| {
        let [value, baseline, limit] =
            [check.value, check.baseline, check.limit].map(|value| show(value, &check.unit));
        format!("{value} against a baseline of {baseline} and a limit of {limit}, ")
    });
    let message = format!(
        "{}: {}{}",
        gate.verdict,
        figures.unwrap_or_default(),
        gate.detail
    );
    let lines: Vec<_> = message.lines().map(line).collect();
    let ending = ending(gate.verdict, strict);
    (writer.create_element("testcase"))
        .with_attribute(("classname", &*line(&gate.case)))
        // Some readers show or tell tests apart by the name alone.
        .with_attribute(("name", &*line(&format!("{} {}", gate.case, gate.gate))))
        .write_inner_content(|writer| {
            (writer.create_element(ending))
                .with_attributes((ending != "system-out").then_some(("message", &*lines[0])))
                .write_text_content(BytesText::new(&lines.join("\n")))?;
            Ok(())
        })?;
    Ok(())
}

/// XML 1.0 cannot hold control characters or these two, even escaped.
fn line(text: &str) -> String {
    text::printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
