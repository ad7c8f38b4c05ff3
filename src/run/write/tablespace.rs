//! Builds the staging table's file, and has the server import and check it.

use std::fs::File;
use std::time::Instant;

use parking_lot::Mutex;

use super::pool::Writing;
use crate::error::{Error, Result};
use crate::innodb::{self, Build, Built, Counter, Export, Row, RowVisitor};
use crate::ledger::{self, Changes, UnitRecord};
use crate::plan::tablespace::{has_rows, refusal};
use crate::run::tablespace::{self, StagingFiles, ask};
use crate::run::{Phase, counted};
use crate::scan::{self, Origin, Position, Span, each_row, temp_error, too_many};
use crate::sort::Sorted;
use crate::table::{Refusal, Table, row};
use crate::target::{Link, Probe, TablespaceFacts};

/// So that no ledger entry outgrows a statement.
const REFUSALS_PER_UNIT: usize = 10_000;
const ROWS_PER_REPORT: u64 = 4096;

pub fn import(writing: &Writing<'_>, link: &mut Link<'_>) -> Result<()> {
    let (run, staging) = (writing.run, writing.table);
    let (table, start) = (&run.description.table, Instant::now());
    // Reading has taken time, and `load.before` has run.
    let (facts, files) = tablespace::admit(run, link)?;
    check_table(writing, link)?;
    let export = tablespace::export(link, &files, staging)?;
    let counter = ask(link, |server| server.counter(staging))?;
    let defaults = defaults(link, table, staging, &facts)?;
    ask(link, |server| server.discard(staging))?;
    files.check_room(export.pages.len() as u64)?;
    let file = files.create(&export).map_err(|error| files.error(error))?;
    let sources = Sources { facts: &facts, export: &export, defaults: &defaults, counter };
    let (built, mut account) = build(writing, link, &sources, (&files, &file))?;
    if refuse(writing, &built)? {
        account = recount(writing, &built)?;
    }
    // The server's buffer pool may want that memory now.
    writing.checked.sorted.iter().for_each(Sorted::free);

    let building = start.elapsed();
    run.progress().enter(Phase::Finishing, 0);
    run.progress().detail(format!("importing {}", bytesize::ByteSize(built.bytes)));
    // The server ends a session that was idle for long, and the import cannot be tried twice.
    link.retry(|session| writing.committer.confirm(session))?;
    ask(link, |server| server.import(staging))?;
    files.keep(&file).map_err(|error| files.error(error))?;
    run.progress().detail("checking the imported table");
    if let Some(damage) = ask(link, |server| server.find_damage(table, staging))? {
        return Err(Error::system(format!("the imported table failed its check: {damage}"))
            .help(format!("leave load.method out; {} has its old rows", run.table())));
    }
    ask(link, |server| server.complete(staging, built.next_number))?;

    // Once the staging table is gone, these say that the rows are in.
    if run.job.load.mode.only_adds() {
        let mut changes = Changes::default();
        for (span, number) in account.spans.into_iter().zip(0..) {
            let unit = UnitRecord { span, probe: account.probes.first().cloned() };
            changes.put(UnitRecord::entry(writing.layer, number), &unit);
        }
        writing.committer.save(link, &changes)?;
    }
    let mut written = writing.written.lock();
    (written.rows, written.probes) = (built.rows, account.probes);
    written.limited_by =
        Some(if building > start.elapsed() / 2 { "building pages" } else { "the server" });
    Ok(())
}

/// The statements alone, for a database that only prints them.
pub fn rehearse(writing: &Writing<'_>, link: &mut Link<'_>) -> Result<()> {
    let (table, staging) = (&writing.run.description.table, writing.table);
    ask(link, |server| {
        server.export(staging, &mut || ())?;
        server.discard(staging)?;
        server.import(staging)?;
        server.find_damage(table, staging)?;
        server.complete(staging, None)
    })?;
    writing.written.lock().rows = writing.checked.rows;
    Ok(())
}

/// No server will see the rows, so they must have been checked against this very definition.
fn check_table(writing: &Writing<'_>, link: &mut Link<'_>) -> Result<()> {
    let run = writing.run;
    if run.job.load.mode.only_adds() && !link.retry(|session| session.is_empty(run.table()))? {
        return Err(has_rows(run.table()));
    }
    let columns = |table: &Table| format!("{:?}", table.columns);
    match link.retry(|session| session.describe(writing.table))? {
        Some(staging) if columns(&staging.table) == columns(&run.description.table) => Ok(()),
        _ => Err(refusal(format!("the columns of {} changed after the check", run.table()))
            .help("run the same command again")),
    }
}

/// Each column's default as a cell, where every row would get the same.
fn defaults(
    link: &mut Link<'_>,
    table: &Table,
    staging: &str,
    facts: &TablespaceFacts,
) -> Result<Vec<Option<Vec<u8>>>> {
    let columns = table.columns.iter();
    let mut cells: Vec<_> = columns.map(|it| (!it.has_default).then(|| row::NULL.into())).collect();
    let is_fixed = |&at: &usize| cells[at].is_none() && !facts.columns[at].has_varying_default;
    let fixed: Vec<_> = (0..cells.len()).filter(is_fixed).collect();
    if !fixed.is_empty() {
        let row = ask(link, |server| server.defaults(table, staging, &fixed))?;
        fixed.iter().zip(row::cells(&row)).for_each(|(&at, cell)| cells[at] = Some(cell.into()));
    }
    Ok(cells)
}

/// What the server has told of the staging table.
struct Sources<'a> {
    facts: &'a TablespaceFacts,
    export: &'a Export,
    defaults: &'a [Option<Vec<u8>>],
    counter: Counter,
}

fn build<'a>(
    writing: &'a Writing<'a>,
    link: &mut Link<'_>,
    sources: &Sources<'_>,
    (files, file): (&StagingFiles, &File),
) -> Result<(Built, Account<'a>)> {
    let (run, checked, link) = (writing.run, writing.checked, Mutex::new(link));
    let columns: Vec<_> = checked.files.iter().map(|file| &*file.shape.columns).collect();
    let held = scan::sort_memory(run.job).min((checked.bytes + 40 * checked.rows) as usize);
    let build = Build {
        table: &run.description.table,
        facts: &sources.facts.columns,
        export: sources.export,
        files: &columns,
        defaults: sources.defaults,
        counter: sources.counter,
        ask: &|question, texts| ask(&mut link.lock(), |server| server.answer(question, texts)),
        allowance: writing.refusals_left(),
        memory: run.job.load.memory / 20 * 19 - held,
        spill: run.scan().spill(),
        file,
        may_write: &|bytes| run.database.check_stop().and_then(|()| files.check_room(bytes as u64)),
        file_error: &|error| files.error(error),
        temp_error,
    };
    let mut account = Account::new(writing);
    let mut rows = |visit: RowVisitor<'_>| {
        run.progress().enter(Phase::Writing, checked.bytes);
        account = Account::new(writing);
        let (mut rows, mut bytes) = (0, 0);
        each_row(run.scan(), checked, &mut |position, text, _| {
            account.store(position, text);
            (rows, bytes) = (rows + 1, bytes + text.len() as u64);
            if rows == ROWS_PER_REPORT {
                run.progress().advance(std::mem::take(&mut rows), std::mem::take(&mut bytes));
                run.database.check_stop()?;
            }
            let origin = position.origin();
            visit(Row { origin: origin.to_bytes(), file: origin.file as usize, text })
        })?;
        run.progress().enter(Phase::Indexing, 0);
        Ok(())
    };
    Ok((innodb::build(&build, &mut rows)?, account))
}

/// Adds the rows that are not in the file to the bad ones. Says whether there are any.
fn refuse(writing: &Writing<'_>, built: &Built) -> Result<bool> {
    if let Some(duplicate) = built.duplicates.first()
        && writing.checked.rules.order.merging
    {
        let key = &duplicate.key;
        return Err(refusal(format!(
            "rows of the input share key {key}, and an import merges none"
        )));
    }
    let duplicates = built.duplicates.iter().map(|duplicate| {
        let file = &writing.checked.inputs[Origin::ending(&duplicate.earlier).file as usize].file;
        let reason = format!(
            "duplicate key: an earlier row of {} has the same value in index {}",
            file.name, duplicate.key
        );
        (duplicate.origin, Refusal { reason, ..Refusal::default() })
    });
    let refused = built.refused.iter().cloned().chain(duplicates);
    writing.refused.add(refused.map(|(origin, refusal)| (Origin::ending(&origin), refusal)))?;
    let bad = writing.checked.bad_rows.count() + writing.refused.count();
    if bad > writing.allowance {
        let count =
            format!("nothing was written: the input has at least {}", counted(bad, "bad row"));
        return Err(too_many(&count, writing.allowance));
    }
    Ok(writing.refused.count() > 0)
}

fn recount<'a>(writing: &'a Writing<'a>, built: &Built) -> Result<Account<'a>> {
    let refused = built.refused.iter().map(|(origin, _)| *origin);
    let mut refused: Vec<_> = refused.chain(built.duplicates.iter().map(|it| it.origin)).collect();
    refused.sort_unstable();
    let mut account = Account::new(writing);
    each_row(writing.run.scan(), writing.checked, &mut |position, row, _| {
        match refused.binary_search(&position.origin().to_bytes()) {
            Ok(_) => account.refuse(position, row),
            Err(_) => account.store(position, row),
        }
        Ok(())
    })?;
    Ok(account)
}

/// What the ledger keeps of the rows. Its spans cover every position.
struct Account<'a> {
    writing: &'a Writing<'a>,
    spans: Vec<Span>,
    probes: Vec<Probe>,
    /// How many more rows go by before the next probe.
    to_probe: u64,
}

impl<'a> Account<'a> {
    fn new(writing: &'a Writing<'a>) -> Self {
        let mut account = Self { writing, spans: Vec::new(), probes: Vec::new(), to_probe: 0 };
        account.start_span(Vec::new());
        account
    }

    fn start_span(&mut self, first: Vec<u8>) {
        let (layer, last) = (self.writing.layer, vec![u8::MAX; 8]);
        let (stored, refused, in_doubt) = Default::default();
        self.spans.push(Span { layer, first, last, stored, refused, in_doubt });
    }

    fn span(&mut self) -> &mut Span {
        self.spans.last_mut().expect("there is always a span")
    }

    #[inline]
    fn store(&mut self, position: Position<'_>, row: &[u8]) {
        let tally = self.writing.checked.shape(position.origin()).tally(row);
        self.span().stored += tally;
        if self.to_probe == 0 {
            let Writing { run, checked, .. } = self.writing;
            let columns = checked.columns(position.origin());
            self.probes.push(ledger::probe(&run.description.table, columns, row));
            self.to_probe = checked.rows.div_ceil(4);
        }
        self.to_probe -= 1;
    }

    fn refuse(&mut self, position: Position<'_>, row: &[u8]) {
        let file = position.origin().file;
        let shape = self.writing.checked.shape(position.origin());
        let hash = shape.hasher.hash(row, &mut Vec::new());
        self.writing.written.lock().refused_rows.push((file, hash));
        let span = self.span();
        span.refused.push(shape.tally(row).hash);
        if span.refused.len() == REFUSALS_PER_UNIT {
            span.last = position.bytes.to_vec();
            self.start_span([position.bytes, &[0]].concat());
        }
    }
}
