//! Means, softmax, and the adding up of a split reduction.

use benchlab_graph::plan::{Mean, Softmax, Step, View};
use wgpu::naga::valid::Capabilities;

use super::draft::{Draft, Sink};
use super::matrices::Matrices;
use super::tiling::BUSY_INVOCATIONS;
use super::workspace::Workspace;
use crate::header::float;
use crate::program::{Target, Tuning};

const SUM: &str = include_str!("../../kernels/sum.wgsl");
const SOFTMAX: &str = include_str!("../../kernels/softmax.wgsl");
const TEAM_WORKGROUP: &str = include_str!("../../kernels/team_workgroup.wgsl");
const TEAM_SUBGROUPS: &str = include_str!("../../kernels/team_subgroups.wgsl");

/// The largest workgroup that every device has.
const LANES: usize = 256;
/// A longer chain of additions is slow, and lets rounding build up.
const LONGEST_CHAIN: usize = 1024;

pub(super) fn mean(step: &Step, mean: &Mean, workspace: &mut Workspace<'_>) -> Vec<Draft> {
    let input = &mean.input;
    let kept = step.output.rank();
    let closeness = |axis: &usize| (input.shape[*axis] == 1, input.strides[*axis]);
    // Whichever kept axis lies closest together in the input gives the columns.
    let mut order: Vec<_> = (0..kept).collect();
    order.sort_by_key(|axis| std::cmp::Reverse(closeness(axis)));
    let sink = Sink::of(step, |view| Matrices::new(view.permuted(&order), 0));
    let runs_deep = closeness(&(input.rank() - 1)) < closeness(&order[kept - 1]);

    let order: Vec<_> = (kept..input.rank()).chain(order).collect();
    let input = Matrices::new(input.permuted(&order), input.rank() - kept);
    let depth = input.slices();
    let team = team(depth, sink.quads_in_all(), workspace.target.tuning);
    let splits = depth.div_ceil(team * LONGEST_CHAIN);
    let sum = Sum {
        team,
        splits,
        runs_deep,
        scale: 1.0 / depth as f32,
    };
    finish(sum.draft("mean", &input), splits, &sink, workspace)
}

pub(super) fn softmax(step: &Step, softmax: &Softmax, target: &Target) -> Draft {
    let arrange = |view: &View| {
        let mut view = view.clone();
        let first_row_axis = view.rank() - softmax.axes;
        view.shape.push(1);
        view.strides.push(0);
        Matrices::new(view, first_row_axis)
    };
    let input = arrange(&softmax.input);
    let longest_alone = match target.tuning {
        Tuning::Gpu => 32,
        Tuning::Software => LONGEST_CHAIN,
    };
    let (lanes, team) = if input.rows() <= longest_alone {
        (64, 1)
    } else {
        let lanes = input.rows().next_power_of_two().min(LANES);
        (lanes, lanes)
    };
    // Software adapters take the portable way, so that hosts with no GPU exercise both.
    let has_subgroups =
        team > 1 && target.tuning == Tuning::Gpu && !target.lacks.contains(Capabilities::SUBGROUP);
    let (name, combine) = match (has_subgroups, team) {
        (true, _) => ("softmax by subgroups", TEAM_SUBGROUPS),
        (false, 1) => ("softmax", TEAM_WORKGROUP),
        (false, _) => ("softmax by workgroup", TEAM_WORKGROUP),
    };
    let mut draft = Draft::new(name, &[combine, SOFTMAX]);
    draft.workgroups = input.slices().div_ceil(lanes / team);
    draft.iterations = 3 * input.rows().div_ceil(team);
    draft
        .header
        .count("LANES", lanes)
        .count("TEAM", team)
        .count("SLICES", input.slices());
    draft.read("input", &input);
    draft.store(&Sink::of(step, arrange));
    draft
}

/// Sends a draft's results to `sink`: straight there or, if it is split, through a second launch
/// that adds the parts. Atomic additions would save that launch, but not repeat exactly.
pub(super) fn finish(
    mut draft: Draft,
    splits: usize,
    sink: &Sink,
    workspace: &mut Workspace<'_>,
) -> Vec<Draft> {
    if splits == 1 {
        draft.store(sink);
        return vec![draft];
    }
    let [written, added] = workspace.partial_sums(splits, &sink.output);
    draft.store(&Sink::plain(written));
    let sum = Sum {
        team: team(splits, sink.quads_in_all(), workspace.target.tuning),
        splits: 1,
        runs_deep: false,
        scale: 1.0,
    };
    let mut last = sum.draft(&format!("sum of {splits}"), &added);
    last.store(&sink.stacked());
    vec![draft, last]
}

struct Sum {
    team: usize,
    splits: usize,
    runs_deep: bool,
    scale: f32,
}

impl Sum {
    fn draft(&self, name: &str, input: &Matrices) -> Draft {
        let mut draft = Draft::new(name, &[SUM]);
        let quads = input.rows() * input.quads();
        let lanes = (quads * self.team).next_power_of_two().min(LANES);
        draft.workgroups = self.splits * quads.div_ceil(lanes / self.team);
        draft.iterations = input.slices().div_ceil(self.team * self.splits);
        draft
            .header
            .count("LANES", lanes)
            .count("TEAM", self.team)
            .count("SPLITS", self.splits)
            .count("DEPTH", input.slices())
            .constant("RUNS_DEEP", self.runs_deep)
            .constant("SCALE", float(self.scale));
        draft.read("input", input);
        draft
    }
}

/// How many invocations share one sum: enough to keep a GPU busy, while each has some to add.
fn team(depth: usize, quads: usize, tuning: Tuning) -> usize {
    let wanted = match tuning {
        Tuning::Gpu => (BUSY_INVOCATIONS / quads).min(depth / 8),
        Tuning::Software => 1,
    };
    let needed = depth.div_ceil(LONGEST_CHAIN);
    wanted.max(needed).next_power_of_two().min(LANES)
}
