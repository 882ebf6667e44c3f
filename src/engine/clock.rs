//! The clock that the pure core is handed. It never goes back, so setting the system's clock back lengthens no wait.

use std::time::Instant;

use parking_lot::Mutex;

use crate::run::Time;

static CLOCK: Mutex<Steady> = Mutex::new(Steady(None));

pub fn now() -> Time {
    CLOCK.lock().read(Time(jiff::Timestamp::now().as_millisecond()), Instant::now())
}

/// From here on, the time is no earlier than one that a run has already recorded.
pub fn catch_up_with(recorded: Time) {
    CLOCK.lock().read(recorded, Instant::now());
}

/// The latest time that it was told, and the moment of that.
struct Steady(Option<(Time, Instant)>);

impl Steady {
    fn read(&mut self, told: Time, at: Instant) -> Time {
        let counted = self.0.map(|(time, then)| time.after(at.duration_since(then).as_millis() as u64));
        counted.filter(|counted| *counted >= told).unwrap_or_else(|| self.0.insert((told, at)).0)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn time_goes_on_when_the_clock_is_set_back_and_follows_it_forward() {
        let (mut clock, start) = (Steady(None), Instant::now());
        let told = [(9_000, 0), (1_000, 1), (2_000, 2), (50_000, 3)];
        let read = told.map(|(time, seconds)| clock.read(Time(time), start + Duration::from_secs(seconds)).0);
        assert_eq!(read, [9_000, 10_000, 11_000, 50_000]);
    }
}
