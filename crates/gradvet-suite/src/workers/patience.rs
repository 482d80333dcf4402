//! How long a worker is waited for.
//!
//! A test makes hundreds of calls near one input. If those end just within the timeout, it would
//! run for hours, so slow calls also have a limit together. Quick ones have none.

use std::time::Duration;

/// A call is slow once it has taken the timeout divided by this.
const SLOW_DIVISOR: u32 = 4;

/// The slow calls of one request may take this many timeouts together.
const SLOW_TIMEOUTS: u32 = 3;

pub(super) struct Patience {
    timeout: Duration,
    spent_in_slow_calls: Duration,
}

impl Patience {
    pub fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            spent_in_slow_calls: Duration::ZERO,
        }
    }

    /// Forgets the calls so far, for a new request.
    pub fn renew(&mut self) {
        self.spent_in_slow_calls = Duration::ZERO;
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Takes note of a reply that came after this `wait`.
    pub fn count(&mut self, wait: Duration) {
        if wait > self.slow() {
            self.spent_in_slow_calls += wait;
        }
    }

    /// Why to give up after this `wait` for a reply, as a phrase that follows "The process".
    pub fn lost(&self, wait: Duration) -> Option<String> {
        let (timeout, slow) = (self.timeout, self.slow());
        if wait > timeout {
            return Some(format!("hung for {timeout:?}, and was stopped"));
        }
        let limit = timeout.saturating_mul(SLOW_TIMEOUTS);
        (wait > slow && self.spent_in_slow_calls + wait > limit).then(|| {
            format!("spent {limit:?} in calls that each took over {slow:?}, and was stopped")
        })
    }

    fn slow(&self) -> Duration {
        self.timeout / SLOW_DIVISOR
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is said of calls that take these seconds, at a timeout of a minute.
    fn after(patience: &mut Patience, calls: &[u64]) -> Option<String> {
        calls.iter().find_map(|&seconds| {
            let wait = Duration::from_secs(seconds);
            let lost = patience.lost(wait);
            patience.count(wait);
            lost
        })
    }

    fn a_minute() -> Patience {
        Patience::new(Duration::from_secs(60))
    }

    #[test]
    fn quick_calls_have_no_limit_together() {
        assert_eq!(after(&mut a_minute(), &[15; 1000]), None);
    }

    #[test]
    fn only_a_slow_call_is_blamed() {
        let patience = &mut a_minute();
        assert_eq!(after(patience, &[59, 1, 59, 1, 59, 15, 15]), None);
        assert_eq!(
            after(patience, &[16]).as_deref(),
            Some("spent 180s in calls that each took over 15s, and was stopped")
        );
    }

    #[test]
    fn each_request_starts_afresh() {
        let patience = &mut a_minute();
        for _ in 0..2 {
            assert_eq!(after(patience, &[59; 3]), None);
            patience.renew();
        }
    }

    #[test]
    fn the_longest_timeout_does_not_overflow() {
        assert_eq!(after(&mut Patience::new(Duration::MAX), &[3600; 4]), None);
    }
}
