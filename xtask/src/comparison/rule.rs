//! The options that set the comparison rule.

use std::time::Duration;

use benchlab_suite::parse_duration;

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Deciding")]
pub(crate) struct RuleArgs {
    /// The least change that matters, in percent
    #[arg(long, value_name = "PERCENT", default_value = "2", value_parser = parse_percent)]
    pub least_change: f64,
    /// The longest to spend on one case once it has nine pairs
    #[arg(long, value_name = "TIME", default_value = "60 s", value_parser = parse_duration)]
    pub max_time: Duration,
}

fn parse_percent(text: &str) -> Result<f64, String> {
    let percent = text.trim_end_matches(['%', ' ']).parse().ok();
    percent
        .filter(|percent| (0.0..1e6).contains(percent))
        .ok_or("write a percentage such as 2 or 0.5".into())
}
