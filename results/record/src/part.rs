//! One host's share of a run, and its form as JSON Lines.

use std::io::{self, BufRead, Write};

use serde::{Deserialize, Serialize};

use crate::{Case, FORMAT, Header, Replicate, privacy};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub header: Header,
    pub cases: Vec<Case>,
    pub replicates: Vec<Replicate>,
}

/// A record is a header, then its cases, then replicates as they finish.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Line {
    #[serde(rename = "benchlab")]
    Header(Box<Header>),
    Case(Box<Case>),
    Replicate(Box<Replicate>),
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {line} is not part of a benchlab record: {source}")]
    Malformed {
        line: usize,
        source: serde_json::Error,
    },
    #[error("a record has exactly one header, on its first line")]
    Header,
    #[error("the record has format {0}, and this benchlab reads up to {FORMAT}; upgrade benchlab")]
    Newer(u64),
}

impl Part {
    pub fn new(header: Header) -> Self {
        Self {
            header,
            cases: Vec::new(),
            replicates: Vec::new(),
        }
    }

    /// A last line cut short, as a killed runner leaves it, is dropped.
    pub fn read(mut reader: impl BufRead) -> Result<Self, ReadError> {
        let mut part = None;
        let mut text = Vec::new();
        for number in 1.. {
            text.clear();
            if reader.read_until(b'\n', &mut text)? == 0 {
                break;
            }
            if text.trim_ascii().is_empty() {
                continue;
            }
            if part.is_none() {
                refuse_newer_format(&text)?;
            }
            match serde_json::from_slice(&text) {
                Ok(line) => Self::absorb(&mut part, line)?,
                Err(error) if error.is_eof() && !text.ends_with(b"\n") => break,
                Err(source) => {
                    return Err(ReadError::Malformed {
                        line: number,
                        source,
                    });
                }
            }
        }
        part.ok_or(ReadError::Header)
    }

    /// Adds the next line of a record to the part read so far.
    pub fn absorb(part: &mut Option<Self>, line: Line) -> Result<(), ReadError> {
        match (part.as_mut(), line) {
            (None, Line::Header(header)) => *part = Some(Self::new(*header)),
            (Some(part), Line::Case(case)) => part.cases.push(*case),
            (Some(part), Line::Replicate(replicate)) => part.replicates.push(*replicate),
            (None, _) | (Some(_), Line::Header(_)) => return Err(ReadError::Header),
        }
        Ok(())
    }

    pub fn write(&self, mut writer: impl Write) -> io::Result<()> {
        Line::Header(self.header.clone().into()).write(&mut writer)?;
        for case in &self.cases {
            Line::Case(case.clone().into()).write(&mut writer)?;
        }
        for replicate in &self.replicates {
            Line::Replicate(replicate.clone().into()).write(&mut writer)?;
        }
        Ok(())
    }
}

impl Line {
    /// One write and a flush, so that a reader sees each line as soon as it is true. The home
    /// folder is written as `~`.
    pub fn write(&self, mut writer: impl Write) -> io::Result<()> {
        let hidden = privacy::hiding_home(self)?;
        let mut text = serde_json::to_vec(hidden.as_ref().unwrap_or(self))?;
        text.push(b'\n');
        writer.write_all(&text)?;
        writer.flush()
    }
}

/// Looks at the version alone, because the rest of a newer header may not parse.
fn refuse_newer_format(first_line: &[u8]) -> Result<(), ReadError> {
    let header: serde_json::Value = serde_json::from_slice(first_line).unwrap_or_default();
    match header["benchlab"]["format"].as_u64() {
        Some(format) if format > FORMAT.into() => Err(ReadError::Newer(format)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Host, Outcome, Pass, Project, Purpose, Run, Selection};

    fn record() -> (Part, Vec<u8>) {
        let run = Run::now(Purpose::Measure, Project::default(), Selection::default());
        let mut part = Part::new(Header::new(run, Host::default()));
        let replicate = |index| Replicate {
            case: "é@cpu".into(),
            pass: Pass::Timing,
            index,
            started: part.header.run.time,
            outcome: Outcome::Lost {
                reason: "two\nlines".into(),
            },
        };
        part.replicates = vec![replicate(0), replicate(1)];
        let mut bytes = Vec::new();
        part.write(&mut bytes).unwrap();
        (part, bytes)
    }

    #[test]
    fn a_record_cut_anywhere_keeps_its_whole_lines() {
        let (part, bytes) = record();
        let first_line = bytes.iter().position(|&byte| byte == b'\n').unwrap();
        for end in first_line..=bytes.len() {
            let whole_lines = bytes[first_line + 1..bytes.len().min(end + 1)]
                .iter()
                .filter(|&&byte| byte == b'\n')
                .count();
            assert_eq!(
                Part::read(&bytes[..end]).unwrap().replicates,
                part.replicates[..whole_lines],
                "cut at {end}"
            );
        }
    }

    #[test]
    fn a_newer_format_and_a_damaged_line_are_named() {
        let newer = Part::read(br#"{"benchlab": {"format": 2, "unheard-of": true}}"#.as_slice());
        assert!(matches!(newer, Err(ReadError::Newer(2))));
        let damaged = [record().1.as_slice(), b"{\"replicate\": 7}\n"].concat();
        assert!(matches!(
            Part::read(damaged.as_slice()),
            Err(ReadError::Malformed { line: 4, .. })
        ));
    }
}
