//! Enters a load in the run's report.

use bytesize::ByteSize;

use super::context::Context;
use super::input::{Checked, Input};
use super::job::Runner;
use super::load::Ending;
use super::plan::{Plan, Strategy};
use super::rejects::{self, Rejects};
use super::report::{FileReport, Status, counted};
use crate::error::Result;

impl Runner<'_> {
    /// Returns where the load's files start in the report.
    pub fn report_reading(
        &mut self,
        context: Context<'_>,
        inputs: &[Input],
        checked: &Checked<'_>,
    ) -> usize {
        let first = self.report.files.len();
        for (input, file) in inputs.iter().zip(&checked.files) {
            self.report.rows_read += file.content.records;
            self.report.bytes += input.file.size;
            self.report.files.push(FileReport {
                path: input.file.name.clone(),
                status: input.status.clone(),
                rows_read: file.content.records,
                rows_rejected: 0,
                bytes: input.file.size,
                taken: file.open.as_ref().map(|file| file.layout.taken.clone()).unwrap_or_default(),
            });
        }
        self.report.taken = checked.settled.readings.taken(context.table());
        self.report_rejects(first, &checked.rejects);
        first
    }

    /// Takes back the report of a load that starts over.
    pub fn unreport(&mut self, first: usize) {
        for file in self.report.files.drain(first..) {
            self.report.rows_read -= file.rows_read;
            self.report.rows_rejected -= file.rows_rejected;
            self.report.bytes -= file.bytes;
        }
    }

    pub fn report_rejects(&mut self, first: usize, rejects: &Rejects) {
        self.report.rows_rejected += rejects.count();
        for (index, file) in self.report.files[first..].iter_mut().enumerate() {
            file.rows_rejected += rejects.count_in(index);
        }
    }

    pub fn report_dry_run(
        &mut self,
        context: Context<'_>,
        inputs: &[Input],
        checked: &Checked<'_>,
        strategy: Strategy,
    ) -> Result<Ending> {
        let plan = Plan::new(context, &mut self.link, self.ledger, strategy, checked)?;
        self.report.status = Status::DryRun;
        self.report.bad_rows = rejects::show(context, inputs, &[&checked.rejects]);
        self.report.plan = vec![format!("would write {}", counted(checked.rows, "row"))];
        self.report.plan.extend(plan.describe(context, checked));
        let to_sort = checked.bytes + 32 * checked.rows;
        let spilled = if to_sort > context.sort_memory() as u64 { to_sort } else { 0 };
        let free = context.spill().room().map_or(0, |(_, bytes)| bytes);
        self.report.plan.push(format!("about {} of rows for the server", ByteSize(checked.bytes)));
        self.report.plan.push(match spilled {
            0 => "no temporary space".to_owned(),
            _ if spilled <= free => format!("about {} of temporary space", ByteSize(spilled)),
            _ => format!("sorted in windows, for lack of {} of temporary space", ByteSize(spilled)),
        });
        Ok(Ending::Done)
    }
}
