//! Bytes become rows and fields, whatever the delimiter, quoting, encoding or line ending.

use crate::support::*;

const BIRDS: &str = "(id INT PRIMARY KEY, bird VARCHAR(80))";
const WEIGHED: &str = "(id BIGINT PRIMARY KEY, bird VARCHAR(40), grams DECIMAL(8,1))";
const COMMAS: &str = "source.delimiter = ','";
const PIPES: &str = "source.delimiter = '|'";
const HEADED: &str = "source.delimiter = ','\nsource.header = true";
const SMALL_SPLITS: &str = "source.delimiter = ','\nload.split_size = '16KiB'";

#[test]
fn empty_fields_are_null_and_the_last_row_needs_no_line_ending() {
    each_route(|t| {
        t.table(WEIGHED).manifest(PIPES).file("a.txt", "1|wren|\n2||18.5\n3|heron|1500");
        t.run(&[]).succeeds();
        t.holds(&[["1", "wren", NULL], ["2", NULL, "18.5"], ["3", "heron", "1500.0"]]);
    });
}

#[test]
fn trailing_delimiter_is_dropped_but_not_the_empty_fields_before_it() {
    each_route(|t| {
        t.table(WEIGHED).manifest(PIPES).file("a.txt", "1|wren|9.5|\n2|||\n3|heron||\n");
        t.run(&[]).succeeds();
        t.holds(&[["1", "wren", "9.5"], ["2", NULL, NULL], ["3", "heron", NULL]]);
    });
}

#[test]
fn with_hex_separators_the_usual_ones_and_parts_of_these_are_text() {
    each_route(|t| {
        t.table(WEIGHED)
            .manifest("source.delimiter = 'hex1f1f'\nsource.line_ending = 'hex0d1e1d0a'");
        let rows = ["1~tit|blue~11", "2~barn\nowl~330.5", "3~sw\x1fift~"];
        t.file("a.txt", rows.map(|row| row.replace('~', "\x1f\x1f") + "\r\x1e\x1d\n").concat());
        t.run(&[]).succeeds();
        t.holds(&[
            ["1", "tit|blue", "11.0"],
            ["2", "barn\nowl", "330.5"],
            ["3", "sw\x1fift", NULL],
        ]);
    });
}

/// The GBK character with these two bytes.
fn gbk_character(bytes: [u8; 2]) -> String {
    encoding_rs::GBK.decode_without_bom_handling_and_without_replacement(&bytes).unwrap().into()
}

#[test]
fn backslash_inside_a_gbk_character_escapes_nothing() {
    let c = gbk_character([0xF8, b'\\']);
    each_route(|t| {
        t.table("(id INT PRIMARY KEY, a VARCHAR(9), b VARCHAR(9))");
        t.manifest("source.delimiter = ','\nsource.encoding = 'gbk'\nsource.escape = '\\'");
        t.file("a.csv", encoded("gbk", &format!("1,\"{c}\",{c}t\n2,{c},{c}\n3,鹤,雁\n")));
        t.run(&[]).succeeds();
        t.holds(&[["1", &c, &format!("{c}t")], ["2", &c, &c], ["3", "鹤", "雁"]]);
    });
}

#[test]
fn pipe_inside_a_gbk_character_ends_no_field() {
    let c = gbk_character([0xF8, b'|']);
    each_route(|t| {
        t.table(WEIGHED).manifest("source.delimiter = '|'\nsource.encoding = 'gbk'");
        t.file("a.txt", encoded("gbk", &format!("1|{c}|7\n2|白{c}鸟|8.5\n"))).run(&[]).succeeds();
        t.holds(&[["1", &c, "7.0"], ["2", &format!("白{c}鸟"), "8.5"]]);
    });
}

#[test]
fn byte_order_mark_of_every_file_is_dropped() {
    each_route(|t| {
        t.table("(ring VARBINARY(9) PRIMARY KEY, age INT)").manifest(COMMAS);
        t.file("1.csv", "R7,1\n").file("2.csv", "\u{feff}\"S8\",2\n");
        t.file("3.csv", "\u{feff}T9,3\nU0,4\n").run(&[]).succeeds();
        t.holds(&[["R7", "1"], ["S8", "2"], ["T9", "3"], ["U0", "4"]]);
    });
}

#[test]
fn bytes_invalid_in_the_encoding_are_refused() {
    each_route(|t| {
        t.table(BIRDS).manifest(COMMAS);
        t.file("french.csv", encoded("windows-1252", "1,merle\n2,mésange\n3,pie\n"));
        t.run(&[]).exits(1).says("french.csv");
        t.holds_nothing();
    });
}

#[test]
fn each_file_has_its_own_line_ending() {
    each_route(|t| {
        t.table(BIRDS).manifest(HEADED).file("mac.csv", "id,bird\r1,coot\r2,crow\r");
        t.file("unix.csv", "id,bird\n3,dove\n4,duck\n");
        t.file("windows.csv", "id,bird\r\n5,gull\r\n6,kite\r\n").run(&[]).succeeds();
        let birds = [["coot"], ["crow"], ["dove"], ["duck"], ["gull"], ["kite"]];
        t.selects("SELECT bird FROM t ORDER BY id", &birds);
    });
}

#[test]
fn backslash_is_text_unless_it_is_named_the_escape() {
    each_route(|t| {
        t.table("(id INT PRIMARY KEY, a VARCHAR(30), b VARCHAR(30))").manifest(COMMAS);
        let lines = [r#"1,"C:\rings\",\0\Z"#, r"2,\\hide\,last\", r"3,C:\nests\tern,\b"];
        t.file("paths.csv", lines.join("\n") + "\n").run(&[]).succeeds();
        t.holds(&[
            ["1", r"C:\rings\", r"\0\Z"],
            ["2", r"\\hide\", r"last\"],
            ["3", r"C:\nests\tern", r"\b"],
        ]);
    });
}

#[test]
fn what_select_into_outfile_writes_reads_back() {
    each_route(|t| {
        t.table(BIRDS)
            .manifest("source.delimiter = \"\\t\"\nsource.quote = ''\nsource.escape = '\\'");
        t.file("out.tsv", "1\t\\N\n2\t\\\\N\n3\tsand\\\nmartin\n4\tred\\\tkite\n5\t\\0jay\\\\\n");
        t.run(&[]).succeeds();
        t.holds(&[
            ["1", NULL],
            ["2", r"\N"],
            ["3", "sand\nmartin"],
            ["4", "red\tkite"],
            ["5", "\0jay\\"],
        ]);
    });
}

#[test]
fn with_quoting_off_quotes_are_text() {
    each_route(|t| {
        t.table(BIRDS).manifest("source.delimiter = \"\\t\"\nsource.quote = ''");
        t.file("a.tsv", "1\t\"\"\n2\t\"peewit\n3\twing 9\"\n4\t\"mavis\"\n").run(&[]).succeeds();
        t.holds(&[["1", "\"\""], ["2", "\"peewit"], ["3", "wing 9\""], ["4", "\"mavis\""]]);
    });
}

#[test]
fn lines_inside_quotes_stay_there_wherever_the_file_is_split() {
    each_route(|t| {
        t.table(BIRDS).manifest(SMALL_SPLITS);
        t.file("a.csv", numbered(15_000, "{n},\"seen\n0{n},\"\"decoy\"\"\n0{n},decoy\ngone\"\n"));
        t.run(&[]).succeeds();
        t.selects(
            r#"SELECT COUNT(*), MAX(id),
                SUM(bird = REPLACE('seen\n0#,"decoy"\n0#,decoy\ngone', '#', id)) FROM t"#,
            &[["15000"; 3]],
        );
    });
}

#[test]
fn unclosed_quote_does_not_swallow_the_rest() {
    each_route(|t| {
        t.table("(id INT PRIMARY KEY, bird TEXT)").manifest(COMMAS);
        t.file("torn.csv", "1,\"rook\"\n2,\"raven\n3,robin\n4,ruff\n");
        t.run(&[]).exits(1).says("torn.csv");
        t.holds_nothing();
    });
}

#[test]
fn field_may_be_larger_than_a_split() {
    each_route(|t| {
        t.table("(id INT PRIMARY KEY, song LONGTEXT)").manifest(SMALL_SPLITS);
        t.file("a.csv", format!("1,caw\n2,\"{}\"\n3,coo\n", "chiff chaff\n".repeat(300_000)));
        t.run(&[]).succeeds();
        t.selects(
            r"SELECT IF(song = REPEAT('chiff chaff\n', 300000), 'whole', LEFT(song, 20))
              FROM t ORDER BY id",
            &[["caw"], ["whole"], ["coo"]],
        );
    });
}

#[test]
fn row_with_too_many_or_too_few_fields_is_refused() {
    each_route(|t| {
        t.table(WEIGHED).manifest(PIPES);
        for odd_row in ["2|snipe|110|wader", "2|snipe"] {
            t.file("count.txt", format!("1|stilt|180\n{odd_row}\n3|stint|24\n"));
            t.run(&[]).exits(1).says("count.txt");
            t.holds_nothing();
        }
    });
}

#[test]
fn each_file_follows_its_own_header() {
    each_route(|t| {
        t.table("(ring CHAR(2) PRIMARY KEY, bird VARCHAR(9), site VARCHAR(9))").manifest(HEADED);
        t.file("1.csv", "site,bird,ring\nmarsh,rail,R1\n");
        t.file("2.csv.gz", gzip("bird,ring,site\nlark,R2,heath\n"));
        t.file("3.csv", "ring,bird,site\nR3,auk,cliff\n").run(&[]).succeeds();
        t.holds(&[["R1", "rail", "marsh"], ["R2", "lark", "heath"], ["R3", "auk", "cliff"]]);
    });
}

#[test]
fn header_is_found_under_a_title_and_matched_loosely() {
    each_route(|t| {
        t.table("(ring_no INT PRIMARY KEY, common_name VARCHAR(20), wing_span DECIMAL(4,1))");
        t.manifest(COMMAS).file(
            "survey.csv",
            "Estuary survey\nAutumn count,,\n\nWING_SPAN,Ring No,common name\n\
             58.5,1,knot\n\n90,2,curlew\n",
        );
        t.run(&[]).succeeds();
        t.holds(&[["1", "knot", "58.5"], ["2", "curlew", "90.0"]]);
    });
}

#[test]
fn header_name_without_a_column_is_an_error() {
    each_route(|t| {
        t.table(BIRDS).manifest(HEADED).file("typo.csv", "id,brid\n1,teal\n");
        t.run(&[]).exits(1).says("typo.csv").says("brid");
        t.holds_nothing();
    });
}

#[test]
fn row_may_straddle_two_gzip_members() {
    each_route(|t| {
        let text = numbered(2_500, "{n},nightjar\n");
        let members: Vec<_> = text.as_bytes().chunks(10_001).map(gzip).collect();
        t.table(BIRDS).manifest(COMMAS).file("a.csv.gz", members.concat()).run(&[]).succeeds();
        t.selects("SELECT COUNT(*), MAX(id), SUM(bird = 'nightjar') FROM t", &[["2500"; 3]]);
    });
}

#[test]
fn delimiter_is_the_one_that_fits_the_table_not_the_commonest() {
    each_route(|t| {
        t.table("(id INT PRIMARY KEY, seen VARCHAR(60), hours INT)");
        t.file(
            "walks.csv",
            "1;jay, tit, owl, pipit;2\n2;swan;1\n3;ruff, knot, teal, smew, shag;5\n",
        );
        t.run(&[]).succeeds();
        t.holds(&[
            ["1", "jay, tit, owl, pipit", "2"],
            ["2", "swan", "1"],
            ["3", "ruff, knot, teal, smew, shag", "5"],
        ]);
    });
}

#[test]
fn empty_row_of_a_one_column_file_is_null() {
    each_route(|t| {
        t.table("(eggs INT)").manifest(COMMAS).file("nests.csv", "6\n2\n\n3\n").run(&[]).succeeds();
        t.holds(&[[NULL], ["2"], ["3"], ["6"]]);
    });
}
