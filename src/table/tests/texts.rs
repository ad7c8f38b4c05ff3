use super::*;
use crate::manifest::Decode;
use TextLimit::{Bytes, Chars};

const JSON: ColumnType = ColumnType::Json { normalized: true };

#[test]
fn text_is_kept_and_escaped() {
    let load = Load::of(text(Chars(4), false, "utf8mb4"));
    load.keeps(&[" a  ", "NULL", "007", "ñä🌻ü"])
        .reads(&[("\t\n\0\\", r"\t\n\0\\"), (r"\D", r"\\D")])
        .refuses(&["abcde"], "5 characters")
        .refuses(&["abcd "], "columns.c.trim");
    load.rule(|rule| rule.trim = true).reads(&[(" abcd\t", "abcd"), ("  ", r"\N")]);
    Load::of(text(Chars(2), true, "utf8mb4")).reads(&[(" a   ", " a"), ("   ", "")]);
}

#[test]
fn text_is_measured_in_the_columns_character_set() {
    let cases = [
        ("utf8mb4", "🌻", "é茶", None),
        ("utf8mb3", "茶a", "茶é", Some("🌻")),
        ("ascii", "abcd", "abcde", Some("é")),
        ("latin1", "é€\u{81}ÿ", "ééééé", Some("\u{80}")),
        ("ucs2", "a茶", "abc", Some("🌻")),
        ("utf16", "🌻", "a🌻", None),
        ("utf32", "🌻", "ab", None),
        ("gbk", "茶米", "茶米a", Some("한")),
    ];
    for (charset, fits, too_long, lacking) in cases {
        Load::of(text(Bytes(4), false, charset))
            .keeps(&[fits])
            .refuses(&[too_long], "too long")
            .refuses(lacking.as_slice(), charset);
    }
}

#[test]
fn long_text_in_a_legacy_character_set_is_measured_to_its_end() {
    let tea = "茶".repeat(200);
    Load::of(text(Bytes(401), false, "gb2312"))
        .keeps(&[&format!("{tea}a"), &format!("・{tea}")])
        .refuses(&[&format!("{tea}米"), &format!("・{tea}a")], "too long")
        .refuses(&[&format!("・{tea}한")], "U+D55C");
}

#[test]
fn binary_is_hex() {
    let binary = |max_bytes, padded| Load::of(ColumnType::Binary { max_bytes, padded });
    binary(3, true).reads(&[("a\t", "610900")]).refuses(&["abcd"], "columns.c.decode");
    binary(16, false)
        .rule(|rule| rule.decode = Some(Decode::Hex))
        .reads_all(&["00FF", r"\x00ff", "0x00ff"], "00ff")
        .reads(&[("00112233-4455-6677-8899-aabbccddeeff", "00112233445566778899aabbccddeeff")])
        .refuses(&["abc", "zz"], "hex digits");
    let base64 = |rule: &mut ColumnRule| rule.decode = Some(Decode::Base64);
    binary(3, false)
        .rule(base64)
        .reads_all(&["+/8=", "-_8", "+/\n8="], "fbff")
        .refuses(&["!"], "base64");
    Load::of(text(Chars(4), false, "utf8mb4"))
        .rule(base64)
        .reads(&[("w6k=", "é")])
        .refuses(&["/w=="], "UTF-8");
}

#[test]
fn members_go_by_name() {
    let members = || vec!["Red".to_owned(), "2".to_owned(), r"a\b".to_owned()];
    Load::of(ColumnType::Enum { members: members(), ignores_case: true })
        .reads(&[("rED ", "Red"), ("2", "2"), (r"a\b", r"a\\b")])
        .refuses(&["1", "Réd"], r#"not one of "Red", "2""#)
        .refuses(&[" Red"], "columns.c.trim");
    Load::of(ColumnType::Set { members: members(), ignores_case: false })
        .given_as(FieldKind::Quoted)
        .reads(&[("2, Red,2", "Red,2"), ("", "")])
        .refuses(&["red", "3", "Red,"], "not one of");
}

#[test]
fn addresses_are_spelled_as_the_server_prints_them() {
    let uuid = "123e4567-e89b-12d3-a456-426614174000";
    Load::of(ColumnType::Uuid)
        .reads_all(&[&format!("{{{}}}", uuid.to_uppercase()), &uuid.replace('-', "")], uuid)
        .refuses(&[&uuid[1..], &format!("{uuid}0"), &"é".repeat(16)], "not a UUID");
    Load::of(ColumnType::Inet { v6: false })
        .keeps(&["192.0.2.1"])
        .refuses(&["192.0.2.010"], "IPv4");
    Load::of(ColumnType::Inet { v6: true }).reads(&[("2001:DB8:0:0:0:0:0:01", "2001:db8::1")]);
}

#[test]
fn json_is_valid_and_shallow_enough() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    Load::of(JSON)
        .keeps(&[r#"{"b": [1.10, -0, 1e2], "a": "[1e999"}"#, "null", &nested(100)])
        .reads(&[(r#""\ud83c\udf3b\"""#, r#""\\ud83c\\udf3b\\"""#)])
        .refuses(&["{a: 1}", "[1,]", "01", "1 2", r#""\ud800""#, "\"\t\""], "not JSON")
        .refuses(&[&nested(101), &nested(100_000)], "nested");
}

#[test]
fn json_numbers_survive_a_normalizing_server() {
    let changed = ["18446744073709551617", "[0.12345678901234567890]", "1e-400"];
    Load::of(JSON)
        .keeps(&["18446744073709551615", "100000000000000000000"])
        .refuses(&changed, "columns.c.round")
        .refuses(&["1e400"], "would change");
    Load::of(ColumnType::Json { normalized: false }).keeps(&changed);
    assert!(changed.iter().all(|number| Load::of(JSON).rounded().cell(number).is_ok()));

    // MySQL reads this spelling as 1.
    let respelled = Load::of(JSON).cell("0.9999999999999999").unwrap();
    assert_ne!(respelled, "0.9999999999999999");
    assert_eq!(respelled.parse(), Ok(0.9999999999999999));
}

#[test]
fn documents_compare_by_value() {
    let column = &Load::of(JSON).table.columns[0];
    let same =
        |a: &str, b: &str| comparable(column, a.as_bytes()) == comparable(column, b.as_bytes());
    assert!(same(r#"{"b":1,"a":[1e2,"\\u00e9"],"b":-0}"#, r#"{"a": [100.0, "é"], "b": 0}"#));
    for (a, b) in [
        ("9007199254740993", "9007199254740992"),
        ("1", r#""0.1e1""#),
        ("[1,2]", "[2,1]"),
        ("null", r"\N"),
    ] {
        assert!(!same(a, b), "{a} and {b}");
    }
}
