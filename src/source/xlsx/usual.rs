//! The hot path: a cell as nearly every program writes it, read without the XML parser.

/// A cell with no formula, prefix, entity, runs or surplus space.
pub struct UsualCell<'a> {
    /// The attributes `r`, `s` and `t`.
    pub attributes: [(&'static str, Option<&'a str>); 3],
    pub text: &'a str,
    /// The XML after it.
    pub rest: &'a str,
}

impl<'a> UsualCell<'a> {
    /// `None` leaves the cell with which `xml` starts to the parser.
    #[inline]
    pub fn starting(xml: &'a str) -> Option<Self> {
        let mut rest = xml.strip_prefix("<c")?;
        let attributes = [
            ("r", between(&mut rest, " r=\"", b'"', "\"")),
            ("s", between(&mut rest, " s=\"", b'"', "\"")),
            ("t", between(&mut rest, " t=\"", b'"', "\"")),
        ];
        let text = between(&mut rest, "><v>", b'<', "</v></c>")
            .or_else(|| between(&mut rest, "><is><t>", b'<', "</t></is></c>"))
            .or_else(|| {
                between(&mut rest, "><is><t xml:space=\"preserve\">", b'<', "</t></is></c>")
            })?;
        Some(Self { attributes, text, rest })
    }
}

/// Takes `open`, the text up to `end`, and `close`, unless the text needs decoding.
#[inline(always)]
fn between<'a>(xml: &mut &'a str, open: &str, end: u8, close: &str) -> Option<&'a str> {
    let inner = xml.strip_prefix(open)?;
    let length = inner.bytes().position(|byte| byte == end || byte == b'&' || byte == b'\r')?;
    let (text, after) = inner.split_at(length);
    *xml = after.strip_prefix(close)?;
    Some(text)
}
