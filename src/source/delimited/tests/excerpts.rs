use super::*;
use crate::source::Excerpt;

fn excerpts(case: &Case) -> (Vec<u8>, Vec<Excerpt>) {
    let mut excerpts = source::excerpts(&case.file, &case.job, &case.table).unwrap();
    assert_eq!(excerpts.extension(), "txt");
    let records = case.records(None).unwrap();
    let rows = records.iter().map(|(offset, _)| excerpts.at(*offset).unwrap()).collect();
    (excerpts.preamble().to_vec(), rows)
}

#[test]
fn excerpts_have_their_lines_and_their_own_bytes() {
    let encodings: [fn(&str) -> Vec<u8>; 2] =
        [|text| text.into(), |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect()];
    for encode in encodings {
        for ending in ["\n", "\r\n", "\r"] {
            let saved = |text: &str| encode(&text.replace('\n', ending));
            let [top, first, second] =
                ["\u{FEFF}sep=;\nTitle\na;b\n", "é;\"x\ny\"\n", "p;q;r"].map(saved);
            let content = [&top[..], &first, &saved("\n"), &second].concat();
            let (preamble, rows) = excerpts(&case(PAIR, "", content));
            assert_eq!(preamble, top);
            let found: Vec<_> = rows.into_iter().map(|row| (row.line, row.bytes)).collect();
            assert_eq!(found, [(4, first), (7, second)]);
        }
    }
}

#[test]
fn fields_are_placed_in_the_text_that_is_shown() {
    let (_, rows) = excerpts(&case(PAIR, "", b"x\xE9,\"y\"\"\"\r\n"));
    let Excerpt { text, fields, .. } = &rows[0];
    assert_eq!(text, "x\u{FFFD},\"y\"\"\"");
    let shown: Vec<_> = fields.iter().map(|span| &text[span.clone()]).collect();
    assert_eq!(shown, ["x\u{FFFD}", "\"y\"\"\""]);
}
