//! Results as a bar chart.

use crate::report::Measured;

const WIDTH: usize = 760;
const BARS_START: f64 = 240.0;
const LONGEST_BAR: f64 = 330.0;
const TOP: usize = 44;
const ROW: usize = 24;

/// A bar for each row's ratio, on an axis from 0, with a line where the two sides are level.
pub fn svg(results: &[(String, Measured)]) -> String {
    let unit = LONGEST_BAR / results.iter().map(|(_, result)| result.ratio()).fold(1.0, f64::max);
    let mut bars = String::new();
    for (index, (name, result)) in results.iter().enumerate() {
        let (ratio, top) = (result.ratio(), TOP + index * ROW);
        let colour = if ratio < 1.0 { "#c2622d" } else { "#2d6fc2" };
        bars += &format!(
            r#"<g transform="translate({BARS_START} {top})">
  <text x="-8" y="13" text-anchor="end">{name}</text>
  <rect width="{:.1}" height="17" fill="{colour}"/>
  <text x="{:.1}" y="13"><tspan font-weight="bold">{ratio:.2}×</tspan> vs {}</text>
</g>
"#,
            ratio * unit,
            ratio.max(1.0) * unit + 6.0,
            result.rival.label,
        );
    }
    let (level, bottom) = (BARS_START + unit, TOP + results.len() * ROW);
    let height = bottom + 26;
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="16" y="24" font-size="15" font-weight="bold">How many times as fast loadrun is</text>
{bars}<path d="M{level:.1} {} V{bottom}" stroke="black" stroke-dasharray="3"/>
<text x="{level:.1}" y="{}" text-anchor="middle">same speed</text>
</svg>
"#,
        TOP - 6,
        bottom + 15,
    )
}
