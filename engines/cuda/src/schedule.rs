//! The order of a program's transfers and launches: what must wait, and what may overlap.

use std::ops::Range;

use benchlab_nvidia::Edge;
use serde::{Deserialize, Serialize};

use crate::program::{Contents, Program};

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Schedule {
    pub(crate) actions: Vec<Action>,
    pub(crate) edges: Vec<Edge>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Upload(usize, Range<usize>),
    Download(usize, Range<usize>),
    Zero(usize, Range<usize>),
    Launch(usize),
    Piece(usize),
}

/// How launches follow one another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Order {
    /// Independent launches run side by side.
    #[default]
    Branches,
    /// Likewise, and a kernel fetches its weights while those before it still run.
    EarlyBranches,
    /// One line of early launches, which spares the cost of joining branches.
    EarlyChain,
}

/// A copy in a graph is one row, whose length must stay under the device's largest pitch.
const LONGEST_ROW: usize = 1 << 30;

impl Schedule {
    /// The launches alone, on inputs that are on the device.
    pub(crate) fn resident(program: &Program, order: Order) -> Self {
        let mut schedule = Self::default();
        schedule.add_launches(program, order, &[]);
        schedule
    }

    /// From inputs on the host to outputs on the host.
    pub(crate) fn call(program: &Program, order: Order) -> Self {
        let mut schedule = Self::default();
        if !program.pieces.is_empty() {
            schedule.add_pieces(program);
            return schedule;
        }
        let copied = |buffer: &usize| !program.is_mapped(*buffer);
        let inputs = program.inputs.iter().copied().filter(copied);
        let ready = schedule.add_preparation(program, inputs);
        let last = schedule.add_launches(program, order, &ready);
        for buffer in program.outputs.iter().map(|output| output.1).filter(copied) {
            for row in rows(program, buffer) {
                schedule.add(Action::Download(buffer, row), &last, false);
            }
        }
        schedule
    }

    /// Puts back what a launch spoils: buffers computed in place, and scratch.
    pub(crate) fn restore(program: &Program) -> Self {
        let mut schedule = Self::default();
        let inputs = program.inputs.iter().copied();
        schedule.add_preparation(program, inputs.filter(|&input| program.is_output(input)));
        schedule
    }

    fn add(&mut self, action: Action, after: &[usize], early: bool) -> usize {
        let to = self.actions.len();
        self.actions.push(action);
        let edges = after.iter().map(|&from| Edge { from, to, early });
        self.edges.extend(edges);
        to
    }

    fn add_preparation(
        &mut self,
        program: &Program,
        inputs: impl Iterator<Item = usize>,
    ) -> Vec<usize> {
        let uploads = inputs
            .flat_map(|buffer| rows(program, buffer).map(move |row| Action::Upload(buffer, row)));
        let zeros = (0..program.buffers.len())
            .filter(|&buffer| matches!(program.buffers[buffer].contents, Contents::Scratch))
            .flat_map(|buffer| rows(program, buffer).map(move |row| Action::Zero(buffer, row)));
        let actions = uploads.chain(zeros);
        actions.map(|action| self.add(action, &[], false)).collect()
    }

    /// Returns the actions that nothing follows yet.
    fn add_launches(&mut self, program: &Program, order: Order, ready: &[usize]) -> Vec<usize> {
        let first = self.actions.len();
        for (index, launch) in program.launches.iter().enumerate() {
            let mut after: Vec<_> = match order {
                Order::EarlyChain => index.checked_sub(1).into_iter().collect(),
                Order::Branches | Order::EarlyBranches => launch.after.clone(),
            };
            // The driver refuses an edge that it has already.
            after.sort_unstable();
            after.dedup();
            let early = order != Order::Branches && !after.is_empty();
            let after = match after.is_empty() {
                true => ready.to_vec(),
                false => after.iter().map(|earlier| first + earlier).collect(),
            };
            self.add(Action::Launch(index), &after, early);
        }
        let mut is_last = vec![true; self.actions.len()];
        for edge in &self.edges {
            is_last[edge.from] = false;
        }
        (0..is_last.len())
            .filter(|&action| is_last[action])
            .collect()
    }

    /// Three lines, of uploads, kernels and downloads, as the device has an engine for each.
    fn add_pieces(&mut self, program: &Program) {
        let (mut upload, mut kernel, mut download) = (None, None, None);
        for (index, piece) in program.pieces.iter().enumerate() {
            let ranges = piece.ranges.iter().cloned();
            let ranges =
                ranges.flat_map(|(buffer, range)| cut(range).map(move |row| (buffer, row)));
            let (outputs, inputs): (Vec<_>, Vec<_>) =
                ranges.partition(|(buffer, _)| program.is_output(*buffer));
            for (buffer, range) in inputs {
                upload = Some(self.add(Action::Upload(buffer, range), upload.as_slice(), false));
            }
            let after: Vec<_> = upload.into_iter().chain(kernel).collect();
            kernel = Some(self.add(Action::Piece(index), &after, false));
            for (buffer, range) in outputs {
                let after: Vec<_> = kernel.into_iter().chain(download).collect();
                download = Some(self.add(Action::Download(buffer, range), &after, false));
            }
        }
    }
}

fn rows(program: &Program, buffer: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    cut(0..program.buffers[buffer].len)
}

fn cut(bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = bytes.end;
    let starts = bytes.step_by(LONGEST_ROW);
    starts.map(move |start| start..end.min(start + LONGEST_ROW))
}

#[cfg(test)]
mod tests {
    use benchlab_engine::{DType, TensorSpec};

    use super::*;
    use crate::program::{Launch, Piece};

    /// One launch feeds two, which feed a fourth.
    fn diamond(input_len: usize) -> Program {
        let mut program = Program::default();
        let copied = || Contents::Exchanged { mapped: false };
        program.inputs = vec![program.add_buffer("x", input_len, copied())];
        let output = program.add_buffer("y", 4, copied());
        program.outputs = vec![(TensorSpec::new("y", DType::F32, [1]), output)];
        let launch = |after: &[usize]| Launch {
            name: String::new(),
            operation: String::new(),
            variants: Vec::new(),
            arguments: Vec::new(),
            after: after.to_vec(),
        };
        program.launches = vec![launch(&[]), launch(&[0]), launch(&[0]), launch(&[1, 2, 1])];
        program
    }

    fn edges(schedule: &Schedule) -> String {
        let arrow = |edge: &Edge| if edge.early { "~" } else { "-" };
        let edges = schedule.edges.iter();
        let edges = edges.map(|edge| format!("{}{}{}", edge.from, arrow(edge), edge.to));
        edges.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn only_kernels_follow_one_another_early() {
        let check =
            |order, expected| assert_eq!(edges(&Schedule::call(&diamond(4), order)), expected);
        check(Order::Branches, "0-1 1-2 1-3 2-4 3-4 4-5");
        check(Order::EarlyBranches, "0-1 1~2 1~3 2~4 3~4 4-5");
        check(Order::EarlyChain, "0-1 1~2 2~3 3~4 4-5");
    }

    #[test]
    fn a_huge_buffer_travels_in_rows() {
        let schedule = Schedule::call(&diamond(LONGEST_ROW + 5), Order::Branches);
        let rows = [0..LONGEST_ROW, LONGEST_ROW..LONGEST_ROW + 5];
        assert_eq!(
            schedule.actions[..2],
            rows.map(|row| Action::Upload(0, row))
        );
        assert!(edges(&schedule).starts_with("0-2 1-2 "));
    }

    #[test]
    fn a_huge_piece_travels_in_rows() {
        let mut program = diamond(3 * LONGEST_ROW);
        program.pieces = vec![Piece {
            launch: program.launches[0].clone(),
            ranges: vec![(0, LONGEST_ROW..3 * LONGEST_ROW), (1, 0..4)],
        }];
        let schedule = Schedule::call(&program, Order::Branches);
        let rows = [1, 2].map(|row| Action::Upload(0, row * LONGEST_ROW..(row + 1) * LONGEST_ROW));
        assert_eq!(schedule.actions[..2], rows);
        assert_eq!(edges(&schedule), "0-1 1-2 2-3");
    }
}
