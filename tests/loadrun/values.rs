//! A field becomes exactly the value it spells, or its row is refused.

use crate::support::*;

const COMMAS: &str = r#"source.delimiter = ",""#;

/// A case with a comma-delimited manifest, on every route.
fn with_table(definition: &str, test: impl Fn(&Case)) {
    each_route(|t| test(t.table(definition).manifest(COMMAS)));
}

#[test]
fn number_past_bigint_is_not_clamped() {
    with_table("(id INT PRIMARY KEY, odometer BIGINT)", |t| {
        t.file("trips.csv", "1,-9223372036854775808\n2,9223372036854775808\n");
        t.run(&[]).exits(1).says("trips.csv").says("odometer").says("9223372036854775808");
        t.holds_nothing();
    });
}

#[test]
fn numbers_in_any_ordinary_spelling_keep_every_digit() {
    with_table("(id INT PRIMARY KEY, seats BIGINT UNSIGNED, fare DECIMAL(32,3))", |t| {
        t.file(
            "fares.csv",
            "1,  17 , 8.125  \n\
             2,+60,\"12,045.75\"\n\
             3,25e2,-0.04\n\
             4,310.00,6.250000\n\
             5,18446744073709551614,98765432109876543210987654321.007\n",
        );
        t.run(&[]).succeeds();
        t.holds(&[
            ["1", "17", "8.125"],
            ["2", "60", "12045.750"],
            ["3", "2500", "-0.040"],
            ["4", "310", "6.250"],
            ["5", "18446744073709551614", "98765432109876543210987654321.007"],
        ]);
    });
}

#[test]
fn whatever_the_server_would_bend_to_fit_is_rejected() {
    with_table("(id INT PRIMARY KEY, gate CHAR(3), bags INT, kilos DECIMAL(4,1), day DATE)", |t| {
        t.file(
            "flights.csv",
            "1,B12,3,999.9,2000-02-29\n\
             2,B123,3,20.0,2021-05-06\n\
             3,B1,2.5,20.0,2021-05-06\n\
             4,B1,3pcs,20.0,2021-05-06\n\
             5,B1,3,20.05,2021-05-06\n\
             6,B1,3,1000,2021-05-06\n\
             7,B1,3,20.0,1900-02-29\n\
             8,ÅØÆ,0,0.1,2021-01-01\n",
        );
        let run = t.run(&["--json", "--set", "errors.max_rejects=unlimited"]);
        run.succeeds().reports("rows_loaded", 2).reports("rows_rejected", 6);
        t.holds(&[
            ["1", "B12", "3", "999.9", "2000-02-29"],
            ["8", "ÅØÆ", "0", "0.1", "2021-01-01"],
        ]);
    });
}

#[test]
fn round_takes_the_nearest_value_and_halves_away_from_zero() {
    with_table("(id INT PRIMARY KEY, kilos DECIMAL(4,1))", |t| {
        t.file("bags.csv", "1,18.26\n2,-7.449\n3,99.97\n4,-0.25\n");
        t.run(&["--set", "columns.kilos.round=true"]).succeeds();
        t.holds(&[["1", "18.3"], ["2", "-7.4"], ["3", "100.0"], ["4", "-0.3"]]);
    });
}

#[test]
fn words_for_true_and_false_are_one_and_zero() {
    with_table("(id INT PRIMARY KEY, boarded BOOLEAN)", |t| {
        t.file("list.csv", "1,no\n2,yes\n3,0\n4,true\n5,false\n").run(&[]).succeeds();
        t.holds(&[["1", "0"], ["2", "1"], ["3", "0"], ["4", "1"], ["5", "0"]]);
    });
}

#[test]
fn bit_column_gets_the_number_rather_than_its_digits() {
    with_table("(id INT PRIMARY KEY, armed BIT(1), doors BIT(12))", |t| {
        t.file("cabin.csv", "1,1,4095\n2,0,9\n3,1,0\n").run(&[]).succeeds();
        let rows = [["1", "4095"], ["0", "9"], ["1", "0"]];
        t.selects("SELECT armed + 0, doors + 0 FROM t ORDER BY id", &rows);
    });
}

#[test]
fn name_outside_an_enum_is_refused() {
    with_table("(id INT PRIMARY KEY, position ENUM('aisle','window') NOT NULL)", |t| {
        t.file("seats.csv", "1,window\n2,middle\n");
        t.run(&[]).exits(1).says("seats.csv").says("position").says("middle");
        t.holds_nothing();
    });
}

#[test]
fn character_that_the_column_cannot_hold_is_refused() {
    with_table("(id INT PRIMARY KEY, remark VARCHAR(30) CHARACTER SET utf8mb3)", |t| {
        t.file("reviews.csv", "1,très bien\n2,smooth 🛬 landing\n");
        t.run(&[]).exits(1).says("reviews.csv").says("remark");
        t.holds_nothing();
    });
}

#[test]
fn null_depends_on_quotes_and_on_the_column_type() {
    with_table("(id INT PRIMARY KEY, day DATE, meal VARCHAR(8), bags INT)", |t| {
        let lines = [
            r#"1,\N,"",\N"#,
            r#"2,NA,"\N",NULL"#,
            r#"3,,,"#,
            r#"4,NULL,\N,N/A"#,
            r#"5,N/A,NULL,NA"#,
            r#"6,2022-08-09,N/A,0"#,
        ];
        t.file("blanks.csv", lines.join("\n") + "\n").run(&[]).succeeds();
        t.holds(&[
            ["1", NULL, "", NULL],
            ["2", NULL, r"\N", NULL],
            ["3", NULL, NULL, NULL],
            ["4", NULL, NULL, NULL],
            ["5", NULL, "NULL", NULL],
            ["6", "2022-08-09", "N/A", "0"],
        ]);
    });
}

#[test]
fn empty_field_in_a_not_null_column_is_the_default_or_empty_text_or_refused() {
    let table = "(id INT PRIMARY KEY, class VARCHAR(9) NOT NULL DEFAULT 'economy',
                  bags INT NOT NULL DEFAULT 1, meal VARCHAR(9) NOT NULL, mileage INT NOT NULL)";
    with_table(table, |t| {
        let rows = [["1", "economy", "1", "", "300"], ["2", "", "0", "fish", "450"]];
        t.file("early.csv", "1,,,,300\n2,\"\",0,fish,450\n").run(&[]).succeeds();
        t.holds(&rows);
        t.file("late.csv", "3,first,2,rice,\n").run(&[]).exits(1).says("late.csv").says("mileage");
        t.holds(&rows);
    });
}

#[test]
fn auto_increment_numbers_only_rows_that_give_no_number() {
    with_table("(id INT AUTO_INCREMENT PRIMARY KEY, city VARCHAR(20))", |t| {
        t.file("1.csv", "id,city\n70,Lima\n,Oslo\n0,Accra\n").file("2.csv", "city\nPune\n");
        t.run(&["--set", "source.header=true"]).succeeds();
        t.selects(
            "SELECT city, IF(id IN (0, 70), id, 'new') FROM t ORDER BY city",
            &[["Accra", "0"], ["Lima", "70"], ["Oslo", "new"], ["Pune", "new"]],
        );
    });
}

#[test]
fn column_that_defaults_to_now_is_loaded_and_a_generated_one_is_not() {
    let table = "(id INT PRIMARY KEY, hours INT, minutes INT AS (hours * 60) STORED,
                  booked DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP)";
    with_table(table, |t| {
        t.file("legs.csv", "id,hours,booked\n1,3,2009-10-11 12:13:14\n");
        t.run(&["--set", "source.header=true"]).succeeds();
        t.holds(&[["1", "3", "180", "2009-10-11 12:13:14"]]);
    });
}

#[test]
fn text_arrives_as_written_even_if_it_looks_like_code() {
    let plain =
        [" gap  ", "007", "x'; DROP TABLE t; #", "UUID()", "0xFF", "${PATH} %d ?", "DEFAULT"];
    with_table("(id INT PRIMARY KEY, remark VARCHAR(50))", |t| {
        let lines: String =
            plain.iter().zip(1..).map(|(text, id)| format!("{id},{text}\n")).collect();
        t.file("remarks.csv", lines + "8,\"a \"\"late\"\" one,\r\nagain 🛫\"\n")
            .run(&[])
            .succeeds();
        let mut rows = plain.map(|text| [text]).to_vec();
        rows.push(["a \"late\" one,\r\nagain 🛫"]);
        t.selects("SELECT remark FROM t ORDER BY id", &rows);
    });
}

#[test]
fn column_names_may_be_keywords_or_hold_any_character() {
    with_table(
        "(`group` INT PRIMARY KEY, `take off` TIME, `a``b` CHAR(2), `航班` CHAR(4))",
        |t| {
            t.file("board.csv", "group,take off,a`b,航班\n4,09:30:00,ok,东方\n");
            t.run(&["--set", "source.header=true"]).succeeds();
            t.holds(&[["4", "09:30:00", "ok", "东方"]]);
        },
    );
}

#[test]
fn dates_with_one_reading_need_no_key() {
    with_table("(id INT PRIMARY KEY, a DATE, b DATE, c DATE, d DATETIME)", |t| {
        t.file(
            "days.csv",
            "1,19/07/2021,2021/7/9,9 Jul 2021,2021-07-09T04:05:06\n\
             2,30/01/1988, 1988/10/21 ,28 Feb 1988,1988-01-01T00:00:01\n",
        );
        t.run(&[]).succeeds();
        t.holds(&[
            ["1", "2021-07-19", "2021-07-09", "2021-07-09", "2021-07-09 04:05:06"],
            ["2", "1988-01-30", "1988-10-21", "1988-02-28", "1988-01-01 00:00:01"],
        ]);
    });
}

#[test]
fn dates_with_two_readings_wait_for_date_order() {
    with_table("(id INT PRIMARY KEY, day DATE)", |t| {
        t.file("days.csv", "1,06/07/2021\n2,10/01/2021\n").run(&[]).exits(1).says("date_order");
        t.holds_nothing();
        t.run(&["--set", "source.date_order=mdy"]).succeeds();
        t.holds(&[["1", "2021-06-07"], ["2", "2021-10-01"]]);
    });
}

#[test]
fn one_clear_date_at_the_end_settles_the_whole_column() {
    with_table("(id INT PRIMARY KEY, day DATE)", |t| {
        t.file("days.csv", numbered(12_000, "{n},06/07/2021\n") + "12001,13/07/2021\n");
        t.run(&["--set", "load.split_size=16KiB"]).succeeds();
        t.selects(
            "SELECT day, COUNT(*) FROM t GROUP BY day ORDER BY day",
            &[["2021-07-06", "12000"], ["2021-07-13", "1"]],
        );
    });
}

#[test]
fn column_with_dates_in_both_orders_is_refused() {
    with_table("(id INT PRIMARY KEY, landed_on DATE)", |t| {
        t.file("log.csv", "1,07/19/2021\n2,06/07/2021\n3,20/07/2021\n");
        t.run(&[]).exits(1).says("log.csv").says("landed_on");
        t.holds_nothing();
    });
}

#[test]
fn comma_with_two_readings_waits_for_decimal() {
    each_route(|t| {
        t.table("(id INT PRIMARY KEY, litres DECIMAL(9,3))").manifest(r#"source.delimiter = ";""#);
        t.file("fuel.csv", "1;15\n2;4,750\n").run(&[]).exits(1).says("source.decimal");
        t.holds_nothing();
    });
}

#[test]
fn with_a_decimal_comma_the_point_groups_thousands() {
    each_route(|t| {
        t.table("(id INT PRIMARY KEY, litres DECIMAL(9,3))");
        t.manifest("source.delimiter = ';'\nsource.decimal = ','");
        t.file("fuel.csv", "1;15\n2;4,750\n3;31.200,5\n4;-0,25\n").run(&[]).succeeds();
        t.holds(&[["1", "15.000"], ["2", "4.750"], ["3", "31200.500"], ["4", "-0.250"]]);
    });
}

#[test]
fn offset_fixes_the_instant_and_the_loaders_zone_changes_nothing() {
    with_table("(id INT PRIMARY KEY, local DATETIME, moment TIMESTAMP NULL)", |t| {
        t.file(
            "times.csv",
            "1,2021-12-31 22:15:00,2021-12-31 22:15:00\n\
             2,2021-12-31T22:15:00-03:30,2021-12-31T22:15:00-03:30\n\
             3,2021-12-31T22:15:00Z,2021-12-31T22:15:00Z\n",
        );
        Outcome::of(t.command(&[]).env("TZ", "Pacific/Auckland")).succeeds();
        t.holds(&[
            ["1", "2021-12-31 22:15:00", "2021-12-31 22:15:00"],
            ["2", "2022-01-01 01:45:00", "2022-01-01 01:45:00"],
            ["3", "2021-12-31 22:15:00", "2021-12-31 22:15:00"],
        ]);
    });
}

#[test]
fn time_without_an_offset_is_in_the_source_zone() {
    with_table("(id INT PRIMARY KEY, moment TIMESTAMP NULL)", |t| {
        t.file("times.csv", "1,2021-03-01 04:00:00\n");
        t.run(&["--set", "source.time_zone=+05:45"]).succeeds();
        t.holds(&[["1", "2021-02-28 22:15:00"]]);
    });
}

#[test]
fn defaults_hold_in_long_and_short_stretches_of_rows() {
    each_route(|t| {
        t.table("(id INT PRIMARY KEY, crates INT NOT NULL DEFAULT 7, note CHAR(2) NOT NULL DEFAULT 'ok')");
        let crates = |id: u32| if id <= 300 || id > 600 && id.is_multiple_of(3) { "" } else { "1" };
        t.file("a.csv", (1..=900).map(|id| format!("{id},{},\n", crates(id))).collect::<String>());
        t.run(&[]).succeeds();
        t.selects(
            "SELECT SUM(crates = 7), SUM(crates = 1), SUM(note = 'ok') FROM t",
            &[["400", "500", "900"]],
        );
    });
}

#[test]
fn numbers_from_the_server_leave_no_gaps() {
    each_route(|t| {
        t.table("(id INT AUTO_INCREMENT PRIMARY KEY, line INT)").manifest("load.writers = 1");
        t.file("a.csv", format!("line\n{}", crate::support::numbered(5000, "{n}\n")));
        t.run(&["--set", "load.batch_rows=700"]).succeeds();
        t.selects("SELECT COUNT(*), SUM(id = line) FROM t", &[["5000", "5000"]]);
    });
}

#[test]
fn a_marker_stands_for_an_empty_string_with_or_without_escapes() {
    for escape in ["", r"source.escape = '\'"] {
        each_route(|t| {
            t.table("(id INT PRIMARY KEY, note VARCHAR(4))");
            t.manifest(&format!("source.empty = '\\E'\n{escape}"));
            t.file("a.csv", "1,\\E\n2,\\N\n3,E\n").run(&[]).succeeds();
            t.holds(&[["1", ""], ["2", NULL], ["3", "E"]]);
        });
    }
}
