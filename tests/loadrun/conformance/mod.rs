//! What holds on every real engine. Each check is written once, in SQL that all of them take.

mod modes;
mod rejects;
mod resume;
mod shards;
mod types;

use crate::support::{Case, Kind};

/// A module of tests for one kind of server.
macro_rules! conforms {
    ($module:ident, $kind:expr) => {
        conforms!($module, $kind;
            types::common_types_are_stored_exactly,
            types::a_value_that_does_not_fit_is_a_bad_row,
            types::empty_fields_take_defaults_and_new_ids,
            modes::append_loads_only_what_is_new,
            modes::replace_leaves_exactly_the_files,
            modes::a_failed_replace_leaves_the_old_rows,
            modes::upsert_keeps_the_last_row,
            modes::upsert_keeps_columns_that_the_file_lacks,
            modes::skip_existing_keeps_the_first_row,
            modes::a_rehearsal_writes_nothing,
            rejects::rows_that_the_server_refuses_are_set_aside,
            rejects::a_collision_on_a_second_key_is_a_bad_row,
            resume::a_killed_load_is_finished_once,
            resume::a_lost_commit_is_neither_lost_nor_doubled,
            shards::shards_at_once_load_each_row_once,
        );
    };
    ($module:ident, $kind:expr; $($topic:ident::$check:ident,)*) => {
        mod $module {
            use crate::support::*;
            $(
                #[test]
                fn $check() {
                    each_method(&Server::shared($kind), super::$topic::$check);
                }
            )*
        }
    };
}

conforms!(on_mysql, Kind::Mysql);
conforms!(on_mariadb, Kind::Mariadb);
conforms!(on_oceanbase, Kind::Oceanbase);
conforms!(on_postgres, Kind::Postgres);

/// Of two ways to write something in SQL, the one that the case's server takes.
fn spelled<'a>(t: &Case, mysql: &'a str, postgres: &'a str) -> &'a str {
    if t.server.kind == Kind::Postgres { postgres } else { mysql }
}

#[track_caller]
fn verifies(t: &Case) {
    crate::support::Outcome::of(&mut t.loadrun(&["verify", "job.toml"])).succeeds();
}
