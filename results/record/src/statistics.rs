//! Medians, their intervals, and percentiles that the sample can support.

use statrs::distribution::{Binomial, DiscreteCDF};

/// The mean of the middle two for an even count, and `None` for no values.
pub fn median(values: &[f64]) -> Option<f64> {
    median_in_place(&mut values.to_vec())
}

/// As [`median`], but reorders the values in place of copying them.
pub fn median_in_place(values: &mut [f64]) -> Option<f64> {
    let count = values.len();
    if count == 0 {
        return None;
    }
    let (below, &mut middle, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    if count % 2 == 1 {
        return Some(middle);
    }
    let before = below.iter().copied().max_by(f64::total_cmp)?;
    Some(before.midpoint(middle))
}

/// The narrowest pair of order statistics that holds the true median with at least 90%
/// confidence, whatever the distribution. Five values are the fewest that have one: their range.
pub fn median_interval(values: &[f64]) -> Option<(f64, f64)> {
    let count = values.len();
    let below_median = Binomial::new(0.5, count as u64).ok()?;
    // Dropping `k` values from each end misses the median when at most `k` fall on one side of it.
    let ranks: Vec<u64> = (0..count as u64 / 2).collect();
    let safe = ranks.partition_point(|&dropped| 2.0 * below_median.cdf(dropped) <= 0.1);
    let dropped = safe.checked_sub(1)?;
    let mut values = values.to_vec();
    let low = *values.select_nth_unstable_by(dropped, f64::total_cmp).1;
    let high = *values
        .select_nth_unstable_by(count - 1 - dropped, f64::total_cmp)
        .1;
    Some((low, high))
}

/// The fewest samples that would, 99 times in 100, hold one beyond the `share` quantile.
pub fn samples_for_percentile(share: f64) -> usize {
    (0.01_f64.ln() / share.ln()).ceil() as usize
}

pub fn supports_percentile(count: usize, share: f64) -> bool {
    count >= samples_for_percentile(share)
}

/// By nearest rank, and only where [`supports_percentile`] holds.
pub fn percentile(values: &[f64], share: f64) -> Option<f64> {
    supports_percentile(values.len(), share).then(|| {
        let rank = (share * values.len() as f64).ceil() as usize;
        *values
            .to_vec()
            .select_nth_unstable_by(rank - 1, f64::total_cmp)
            .1
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn up_to(count: u32) -> Vec<f64> {
        (1..=count).rev().map(f64::from).collect()
    }

    #[test]
    fn median_of_an_even_count_is_the_mean_of_the_middle_two() {
        assert_eq!(median(&[]), None);
        assert_eq!(median(&[3.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median(&[9.0, 2.0, 3.0, 1.0]), Some(2.5));
    }

    #[test]
    fn interval_narrows_as_the_binomial_table_says() {
        assert_eq!(median_interval(&up_to(4)), None);
        assert_eq!(median_interval(&up_to(5)), Some((1.0, 5.0)));
        assert_eq!(median_interval(&up_to(8)), Some((2.0, 7.0)));
        assert_eq!(median_interval(&up_to(20)), Some((6.0, 15.0)));
    }

    #[test]
    fn percentile_appears_only_with_enough_samples() {
        for (share, fewest) in [(0.9, 44), (0.99, 459), (0.999, 4603)] {
            assert_eq!(percentile(&up_to(fewest - 1), share), None);
            assert!(percentile(&up_to(fewest), share).is_some());
        }
        assert_eq!(percentile(&up_to(1000), 0.99), Some(990.0));
    }
}
