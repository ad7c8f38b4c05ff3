use super::Inferred::{self, *};
use super::{Inference, Marks, infer};
use crate::error::Result;
use crate::source::SourceFile;
use crate::source::testing::Trial;

fn tried(name: &str, content: &str) -> Result<Inference> {
    let trial = Trial::new("unused", "");
    infer(&[SourceFile::local(trial.write(name, content))?], trial.job.clone(), Marks::default())
}

fn inferred(name: &str, content: &str) -> Inference {
    tried(name, content).unwrap()
}

/// Of a column of these values, which have spaces between them, in a file with this delimiter.
fn kind(delimiter: char, values: &str) -> (Option<Inferred>, Option<String>) {
    let row = |value: &str| format!("1{delimiter}{}\n", value.replace('_', " "));
    let rows: String = values.split(' ').map(row).collect();
    let column = inferred("a.csv", &format!("id{delimiter}v\n{rows}")).columns.remove(1);
    (Some(column.kind).filter(|kind| !matches!(kind, Text { .. })), column.doubt)
}

#[test]
fn each_type_holds_all_of_its_values() {
    for (values, expected) in [
        (r#"7  -3 "" "12""#, Integer { min: -3, max: 12 }),
        (r"7 \N", Integer { min: 0, max: 7 }),
        ("18446744073709551615", Integer { min: 0, max: u64::MAX.into() }),
        ("-1 18446744073709551615", Decimal { whole: 20, scale: 0 }),
        ("1.234 100", Decimal { whole: 3, scale: 3 }),
        ("0.12345678901234567891", Decimal { whole: 1, scale: 20 }),
        ("0.30000000000000004 1", Double),
        ("1.5e-7 2", Double),
        ("TRUE false", Boolean),
        ("2024-03-05 5_Mar_2024", Date),
        ("03/04/2024 25/04/2024", Date),
        ("2024-03-05 2024-03-05_10:00:00.120", DateTime { fraction: 2 }),
        ("2024-03-05T10:00:00+02:00 2024-03-05T10:00:00Z", Timestamp { fraction: 0 }),
        ("08:30:00", Time { fraction: 0 }),
    ] {
        assert_eq!(kind(',', values), (Some(expected), None), "{values}");
    }
    assert_eq!(kind(';', "1,5 1,234").0, Some(Decimal { whole: 1, scale: 3 }));
}

#[test]
fn what_a_type_would_change_stays_text() {
    for values in [
        "1 007",
        "1 +15551234",
        "1 _2",
        "1 NA",
        r"1  \N",
        "1 12E3",
        "1 1.",
        "1 1e-400",
        "1 1.2345678901234567891e-5",
        "1 yes",
        "1.2.24",
        "2:1",
        "2024-02-30",
        "2024-03-05 0000-00-00",
        "2024-03-05_10:00:00.1234567",
        "2024-03-05T10:00:00Z 2024-03-05T10:00:00",
        "2099-03-05T10:00:00Z",
    ] {
        assert_eq!(kind('|', values), (None, None), "{values}");
    }
}

#[test]
fn an_ambiguous_column_stays_text_and_names_the_key() {
    for (delimiter, values, key) in [
        (',', "03/04/2024", "source.date_order"),
        (',', "25/04/2024 04/25/2024", "source.date_order"),
        (';', "1.234 5", "source.decimal"),
        (';', "1,234 5", "source.decimal"),
    ] {
        let (kind, doubt) = kind(delimiter, values);
        assert!(kind.is_none() && doubt.is_some_and(|doubt| doubt.contains(key)), "{values}");
    }
}

#[test]
fn the_last_row_counts() {
    assert_eq!(kind(',', &format!("{}007", "1 ".repeat(5000))).0, None);
    let late_column = inferred("a.txt", &format!("{}1|2|3\n", "1|2|\n".repeat(5000)));
    assert_eq!((late_column.columns.len(), late_column.bad_rows), (3, 0));
}

#[test]
fn json_keeps_its_own_types() {
    let lines = r#"{"code":"12","day":"2024-03-05","doc":[1],"exact":[0.12345678901234567891]}
        {"late":1e3}"#;
    let kinds: Vec<_> = inferred("a.jsonl", lines).columns.iter().map(|c| c.kind).collect();
    assert!(matches!(kinds[..], [Text { .. }, Date, Json, Text { .. }, Double]), "{kinds:?}");
}

#[test]
fn delimiter_titles_and_header_are_found() {
    for (content, delimiter, skipped, names, rows) in [
        ("a,b\n1,2\n", ",", 0, "a b", 1),
        ("1|x|\n2|y|\n", "|", 0, "c1 c2", 2),
        ("1,5;2,5\n3,5;4,5\n", ";", 0, "c1 c2", 2),
        ("Sales, March\n\nDay\tSum\tNote\n2024-03-05\t1\ta, b\n", "\t", 2, "day sum note", 1),
        ("Sales,,\nAs of:,2024-03-05,\na,b,c\n1,2,3\n4,5,\n", ",", 2, "a b c", 2),
        ("Sales\n1,2\n3,4\n", ",", 1, "c1 c2", 2),
        ("Sales||\n||\n1|a|b\n2|c|d\n", "|", 2, "c1 c2 c3", 2),
        ("Ann||\nBo|1|b\nCy|2|d\n", "|", 0, "c1 c2 c3", 3),
        ("x,\ny,2\nz,3\n", ",", 0, "c1 c2", 3),
        ("sep=;\na;b\n1;2\n", ";", 0, "a b", 1),
        (",a,b\n0,x,y\n1,z,w\n", ",", 0, "c1 a b", 2),
        ("name,city\nAnn,Oslo\n", ",", 0, "name city", 1),
        ("Ann,Oslo\nBo,Oslo\n", ",", 0, "c1 c2", 2),
        ("name\nAnn\nBo\nCy, Jr\n", "", 0, "name", 3),
        ("a,b\n", ",", 0, "a b", 0),
        (
            "A,a,a,Sum (€),sum,DB_ROW_ID\n1,2,3,4,5,6\n",
            ",",
            0,
            "a a_2 a_3 sum sum_2 db_row_id_2",
            1,
        ),
    ] {
        let found = inferred("a.csv", content);
        let columns: Vec<_> = found.columns.iter().map(|column| &*column.name).collect();
        let source = found.job.source;
        assert_eq!(
            (source.delimiter.unwrap_or_default(), source.skip_lines, &*columns.join(" ")),
            (delimiter.into(), skipped, names),
            "{content}"
        );
        assert_eq!((found.rows, found.bad_rows), (rows, 0), "{content}");
    }
}

#[test]
fn points_beside_decimal_commas_may_group_thousands() {
    let first = |content| inferred("a.txt", content).columns.remove(0);
    let open = first("12.000|0,75\n3|1.234,50\n");
    assert!(matches!(open.kind, Text { .. }) && open.doubt.unwrap().contains("source.decimal"));
    assert_eq!(first("12.000|0,75\n3.5|2\n").kind, Decimal { whole: 2, scale: 3 });
    assert_eq!(first("12.000|1,750\n3|2\n").kind, Decimal { whole: 2, scale: 3 });
}

#[test]
fn dumps_are_told_from_ordinary_text() {
    for (content, quoted, escaped, rows) in [
        ("1\t\\N\n2\ta\\\nb\n", false, true, 2),
        ("ann\t\\N\nbo\t\"big\" nail\n", false, true, 2),
        ("1\t\\N\n2\t\"a\\\"b\"\n", true, true, 2),
        ("1,\\N\n2,\"a\\\"b\"\n", true, true, 2),
        ("1\t\\N\n2\tC:\\Users\\tom\n", true, false, 2),
        ("1,C:\\temp\n", true, false, 1),
        ("1\ta\n2\t\n", true, false, 2),
    ] {
        let found = inferred("a.txt", content);
        let source = found.job.source;
        assert_eq!(
            (source.quote.is_some(), source.escape.is_some(), source.null == [r"\N"]),
            (quoted, escaped, escaped),
            "{content}"
        );
        assert_eq!((found.rows, found.bad_rows), (rows, 0), "{content}");
    }
    for (content, flag) in [
        ("1\tC:\\temp\n", "--escape"),
        ("1,\\N\n2,C:\\temp\n", "--escape"),
        ("1\t\\N\n2\t\"a\"\n", "--quote"),
    ] {
        assert!(tried("a.txt", content).err().unwrap().help.unwrap().contains(flag), "{content}");
    }
}
