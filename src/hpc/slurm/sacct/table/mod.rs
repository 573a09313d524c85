//! Streams the rows of a table, and joins steps to their allocations.

mod rows;

use std::collections::VecDeque;
use std::io::Read;

use anyhow::Result;

use self::rows::Rows;
use super::attempt::{Attempt, Names, Steps};
use super::faults::{Fault, Faults};
use super::header::{Column, Header};
use super::row::Row;
use crate::hpc::slurm::JobRef;
use crate::sys::exit::Exit;
use crate::sys::textfile::dates::Dates;
use crate::sys::textfile::{Lines, excerpt};

/// sacct prints a job's steps right after it. This much slack lets a sorted or edited file read the same.
const WINDOW: usize = 256;
/// More than a spreadsheet's million rows, all of which are held while a date that settles their order is looked for.
const LONGEST_LOOK_AHEAD: usize = 384 << 20;
/// Lines that would make a job's name longer are no part of it.
const LONGEST_NAME: usize = 1024;

pub struct Table<R> {
    rows: Rows<R>,
    dates: Dates,
    /// Whether dates without a settled order are an error.
    pub needs_dates: bool,
    pub keeps_requests: bool,
    has_looked_ahead: bool,
    names: Names,
    /// With their line numbers.
    recent: VecDeque<(Attempt, u64)>,
    /// Steps that came before their allocation, with their line numbers.
    early: VecDeque<(JobRef, Steps, u64)>,
    above: Above,
    ended: bool,
}

/// What the line before the current one was part of.
#[derive(Clone, Copy, PartialEq)]
enum Above {
    Job,
    Step,
    NoRow,
}

impl<R: Read> Table<R> {
    pub fn new(lines: Lines<R>, header: Header, dates: Dates) -> Self {
        Self {
            rows: Rows::new(lines, header),
            dates,
            needs_dates: true,
            keeps_requests: false,
            has_looked_ahead: false,
            names: Names::default(),
            recent: VecDeque::new(),
            early: VecDeque::new(),
            above: Above::NoRow,
            ended: false,
        }
    }

    pub fn has(&self, column: Column) -> bool {
        self.rows.header.place(column).is_some()
    }

    /// Why the order of day and month is not settled.
    pub fn doubt(&self) -> Option<String> {
        self.dates.order().err()
    }

    /// The next attempt with all its steps, and its line number.
    pub fn next(&mut self, faults: &mut Faults) -> Result<Option<(Attempt, u64)>> {
        while !self.ended && self.recent.len() <= WINDOW {
            self.ended = !self.rows.advance()?;
            if !self.ended {
                self.take_row(faults)?;
                self.rows.report_strays(faults);
            }
            while self.early.len() > if self.ended { 0 } else { WINDOW }
                && let Some((job, _, line)) = self.early.pop_front()
            {
                faults.add(Fault::StrayStep, line, || format!("job {}", excerpt(job.as_str(), 40)));
            }
        }
        Ok(self.recent.pop_front())
    }

    fn take_row(&mut self, faults: &mut Faults) -> Result<()> {
        let number = self.rows.number;
        let Some((mut row, job, step)) = self.rows.row() else {
            self.take_other_text(faults);
            return Ok(());
        };
        let cluster = row.text(Column::Cluster);
        let is_its_job = |it: &Attempt| it.id.as_str() == job && (cluster.is_empty() || *it.cluster == *cluster);
        // A spreadsheet takes the step `7.0` for a number, and saves it as `7`.
        let is_step_zero =
            || self.recent.back().is_some_and(|(last, _)| is_its_job(last) && row.could_be_step_of(last));
        if let Some(name) = step.or_else(|| is_step_zero().then_some("0")) {
            self.above = Above::Step;
            let step = row.step(name);
            match self.recent.iter_mut().rev().find(|(attempt, _)| is_its_job(attempt)) {
                Some((attempt, _)) => attempt.steps.add(step),
                None => self.early.extend(JobRef::parse(job).map(|job| (job, step, number))),
            }
        } else if let Some(job) = JobRef::parse(job) {
            let stamps = row.stamps(&mut self.dates);
            if self.dates.is_open() && !std::mem::replace(&mut self.has_looked_ahead, true) {
                self.look_ahead()?;
                return self.take_row(faults);
            }
            let order = match self.dates.order() {
                Err(cause) if self.needs_dates => {
                    return Err(Exit::Input.because(format!("cannot read {}: {cause}", self.rows.lines.origin())));
                }
                order => order.ok(),
            };
            let mut attempt = row.attempt(job, stamps, order, &mut self.names);
            attempt.asked = self.keeps_requests.then(|| Box::new(row.asked()));
            self.early.retain(|(job, step, _)| {
                if *job == attempt.id {
                    attempt.steps.add(*step);
                }
                *job != attempt.id
            });
            self.recent.push_back((attempt, number));
            self.above = Above::Job;
        }
        report_cells(&row, step.is_some(), number, faults);
        Ok(())
    }

    /// A row whose last column has a line break looks whole, so the rest of it is known only by being no row.
    fn take_other_text(&mut self, faults: &mut Faults) {
        let Some(more) = self.rows.more_of_name().filter(|_| self.above != Above::NoRow) else {
            self.above = Above::NoRow;
            return self.rows.report_unreadable(faults);
        };
        if let Some((job, _)) = self.recent.back_mut().filter(|_| self.above == Above::Job) {
            job.name.extend(["\n", more]);
            if job.name.len() > LONGEST_NAME {
                self.above = Above::NoRow;
            }
        }
    }

    /// Reads on until a date tells the order of day and month, and then returns to the current row.
    fn look_ahead(&mut self) -> Result<()> {
        let place = self.rows.mark();
        while self.dates.is_open() && self.rows.lines.bytes_since_mark() < LONGEST_LOOK_AHEAD && self.rows.advance()? {
            match self.rows.row() {
                Some((mut row, ..)) => _ = row.stamps(&mut self.dates),
                None => self.rows.report_unreadable(&mut Faults::default()),
            }
        }
        self.rows.rewind(place);
        Ok(())
    }
}

fn report_cells(row: &Row, is_step: bool, line: u64, faults: &mut Faults) {
    for (fault, column) in row.faults(is_step) {
        faults.add(fault, line, || {
            let hint = "; write times as 2024-03-01T08:00:00, as sacct does without SLURM_TIME_FORMAT";
            let hint = if Column::DATES.contains(&column) { hint } else { "" };
            format!("{} is `{}`{hint}", column.name(), excerpt(row.text(column), 40))
        });
    }
}
