//! PostgreSQL's INTERVAL: months, days and time, none of which converts into another.

use std::io::Write;
use std::sync::LazyLock;

use regex::Regex;

use super::Fault;
use crate::table::Grain;

/// Amounts are held in billionths, so that a fraction stays exact.
const ONE: i128 = 1_000_000_000;
const HOUR: i128 = 3600 * ONE;

/// A clock, or an amount and its unit.
static PART: LazyLock<Regex> = LazyLock::new(|| {
    let clock = r"([0-9]{1,12}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]{1,9})?))?";
    let amount = r"([0-9]{1,15}(?:\.[0-9]{1,9})?) *([a-z]+?)";
    Regex::new(&format!(r"^[ ,]*([+-]?)(?:{clock}|{amount})($|[^a-z.:])")).expect("a valid pattern")
});

#[derive(Default)]
struct Interval {
    months: i128,
    days: i128,
    seconds: i128,
}

pub fn write(text: &str, grain: Grain, declared: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
    let Interval { months, days, seconds } = parse(text).ok_or_else(|| {
        Fault::new(r#"is not an interval like "1 year 2 days 03:04:05" or "P1Y2DT3H4M5S""#)
    })?;
    let (days, seconds) = (days / ONE, seconds + days % ONE * 24 * 3600);
    let is_kept = match grain {
        Grain::Months(unit) => months % (i128::from(unit) * ONE) == 0 && (days, seconds) == (0, 0),
        Grain::Days => seconds == 0,
        Grain::Micros(unit) => seconds % (i128::from(unit) * 1000) == 0,
    };
    if !is_kept || months % ONE != 0 {
        return Err(Fault::new(format!("has a finer part than {declared} keeps")));
    }
    let (Ok(months), Ok(days), Ok(micros)) =
        (i32::try_from(months / ONE), i32::try_from(days), i64::try_from(seconds / 1000))
    else {
        return Err(Fault::out_of_range(declared));
    };
    let sign = if micros < 0 { '-' } else { '+' };
    let (seconds, micros) = (micros.unsigned_abs() / 1_000_000, micros.unsigned_abs() % 1_000_000);
    let (hours, minutes, seconds) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    let _ = write!(out, "{months:+} mons {days:+} days ");
    let _ = write!(out, "{sign}{hours:02}:{minutes:02}:{seconds:02}.{micros:06}");
    Ok(())
}

fn parse(text: &str) -> Option<Interval> {
    let text = text.to_ascii_lowercase();
    let mut sum = Interval::default();
    match text.strip_prefix('p') {
        Some(iso) if iso.ends_with(|letter| "ymwdhs".contains(letter)) => {
            let (date, time) = iso.split_once('t').unwrap_or((iso, ""));
            sum.add(&date.replace('m', "mon"), 1)?;
            sum.add(time, 1)?;
        }
        _ => {
            let text = text.trim_start_matches(['@', ' ']);
            let (text, sign) = text.strip_suffix(" ago").map_or((text, 1), |text| (text, -1));
            sum.add(Some(text).filter(|text| !text.is_empty())?, sign)?;
        }
    }
    Some(sum)
}

impl Interval {
    fn add(&mut self, mut text: &str, sign: i128) -> Option<()> {
        while !text.is_empty() {
            let part = PART.captures(text)?;
            let sign = if &part[1] == "-" { -sign } else { sign };
            let amount = |group| part.get(group).map_or(0, |digits| billionths(digits.as_str()));
            self.seconds += sign * (amount(2) * 3600 + amount(3) * 60 + amount(4));
            if let Some(unit) = part.get(6) {
                let (total, size) = match unit.as_str() {
                    "y" | "yr" | "yrs" | "year" | "years" => (&mut self.months, 12),
                    "mon" | "mons" | "month" | "months" => (&mut self.months, 1),
                    "w" | "week" | "weeks" => (&mut self.days, 7),
                    "d" | "day" | "days" => (&mut self.days, 1),
                    "h" | "hr" | "hrs" | "hour" | "hours" => (&mut self.seconds, HOUR / ONE),
                    "m" | "min" | "mins" | "minute" | "minutes" => (&mut self.seconds, 60),
                    "s" | "sec" | "secs" | "second" | "seconds" => (&mut self.seconds, 1),
                    _ => return None,
                };
                *total += sign * size * amount(5);
            }
            text = &text[part.get(7)?.start()..];
        }
        Some(())
    }
}

/// Of digits that [`PART`] has matched.
fn billionths(digits: &str) -> i128 {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    format!("{whole}{fraction:0<9}").parse().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cell(text: &str, grain: Grain) -> Option<String> {
        let mut out = Vec::new();
        write(text, grain, "interval", &mut out).ok().map(|()| String::from_utf8(out).unwrap())
    }

    #[test]
    fn spellings_of_one_interval_give_one_cell() {
        let expected = "+14 mons -3 days +04:05:06.500000";
        for text in [
            expected,
            "1 year 2 mons -3 days +04:05:06.5",
            "P1Y2M-3DT4H5M6.5S",
            "@ -14 months 3 days -4 hours -5 mins -6.5 secs ago",
        ] {
            assert_eq!(cell(text, Grain::Micros(1)).as_deref(), Some(expected), "{text}");
        }
        assert_eq!(cell("1.5 days", Grain::Micros(1)).unwrap(), "+0 mons +1 days +12:00:00.000000");
    }

    #[test]
    fn what_the_server_would_round_or_guess_is_refused() {
        for text in
            ["5", "P", "@", "1.5 mons", "0.0000001 s", "1:99", "1 fortnight", "3000000000 d"]
        {
            assert_eq!(cell(text, Grain::Micros(1)), None, "{text}");
        }
        assert_eq!(cell("13 months", Grain::Months(12)), None);
        assert_eq!(cell("1 day 1 hour", Grain::Days), None);
        assert_eq!(cell("0.5 s", Grain::Micros(1_000_000)), None);
    }
}
