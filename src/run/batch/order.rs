//! Which job waits for which.

use std::collections::HashMap;

use super::Entry;
use crate::manifest::{Address, Target};

pub struct Order {
    /// For each entry, those that must end first. Following them never leads back.
    pub waits_for: Vec<Vec<usize>>,
    /// Entries whose foreign keys go in a circle, and which therefore run in the order given.
    pub circles: Vec<Vec<usize>>,
}

/// A table as jobs know it. Servers differ over letter case, and waiting is the safe mistake.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Place {
    Known {
        server: String,
        table: String,
    },
    /// A manifest with faults may mean this table of any database.
    Anywhere(String),
}

impl Place {
    fn on(target: &Target, table: &str) -> Self {
        let server = match &target.address {
            Address::Tcp { port, .. } if target.address.is_local() => port.to_string(),
            address => format!("{address:?}").to_lowercase(),
        };
        Self::Known { server, table: table.to_lowercase() }
    }

    fn within(target: &Target, table: &str) -> Self {
        Self::on(target, &format!("{}.{table}", target.database))
    }

    fn anywhere(table: &str) -> Self {
        Self::Anywhere(table.rsplit('.').next().unwrap_or(table).to_lowercase())
    }

    /// All that a job may mean by `table`, in which a dot may follow a schema or a database.
    fn meant(target: &Target, table: &str) -> [Self; 3] {
        [Self::within(target, table), Self::on(target, table), Self::anywhere(table)]
    }
}

pub fn order(entries: &[Entry], parents: &[Vec<String>]) -> Order {
    let mut waits_for = vec![Vec::new(); entries.len()];
    // Each job waits for the one before it on its table, so a child need wait only for the last.
    let mut last_on = HashMap::new();
    for (index, entry) in entries.iter().enumerate() {
        let place = match entry {
            Entry::Job(job) => {
                let places = Place::meant(&job.target, &job.target.table);
                waits_for[index].extend(places.iter().filter_map(|place| last_on.get(place)));
                Place::within(&job.target, &job.target.table)
            }
            Entry::Refused(report) => Place::anywhere(&report.table),
        };
        last_on.insert(place, index);
    }
    for (index, entry) in entries.iter().enumerate() {
        let Some(target) = entry.job().map(|job| &job.target) else { continue };
        let own = Place::within(target, &target.table);
        let parents = parents[index].iter().map(|parent| Place::meant(target, parent));
        let others = parents.filter(|places| !places.contains(&own)).flatten();
        waits_for[index].extend(others.filter_map(|place| last_on.get(&place)));
    }
    let circles = straighten(&mut waits_for);
    Order { waits_for, circles }
}

/// Turns each circle into a line in the order given, and returns the circles.
fn straighten(waits_for: &mut [Vec<usize>]) -> Vec<Vec<usize>> {
    let mut circles: Vec<Vec<usize>> = Vec::new();
    let reach: Vec<_> = (0..waits_for.len()).map(|start| reachable(waits_for, start)).collect();
    for start in (0..waits_for.len()).filter(|&start| reach[start][start]) {
        let circle: Vec<_> = (0..waits_for.len())
            .filter(|&other| reach[start][other] && reach[other][start])
            .collect();
        if circle[0] != start {
            continue;
        }
        for (place, &member) in circle.iter().enumerate() {
            waits_for[member].retain(|other| !circle.contains(other));
            waits_for[member].extend(circle[..place].last());
        }
        circles.push(circle);
    }
    circles
}

fn reachable(waits_for: &[Vec<usize>], start: usize) -> Vec<bool> {
    let mut is_reached = vec![false; waits_for.len()];
    let mut next = waits_for[start].clone();
    while let Some(index) = next.pop() {
        if !std::mem::replace(&mut is_reached[index], true) {
            next.extend(&waits_for[index]);
        }
    }
    is_reached
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::{Overrides, load_text};

    fn entry(place: &str, table: &str) -> Entry {
        let text = format!(
            "source.paths = 'a'\ntarget = {{ url = 'mysql://u@{place}', table = '{table}' }}"
        );
        Entry::Job(Box::new(load_text(&text, &Overrides::default()).unwrap().job))
    }

    #[test]
    fn a_table_is_known_by_server_and_database() {
        let entries = [
            entry("localhost/shop", "orders"),
            entry("127.0.0.1/crm", "People"),
            entry("localhost:3307/crm", "people"),
            entry("localhost/shop", "people"),
            entry("127.0.0.1/shop", "orders"),
        ];
        let of_orders = vec!["crm.people".to_owned(), "orders".to_owned()];
        let order = order(&entries, &[of_orders.clone(), vec![], vec![], vec![], of_orders]);
        assert_eq!(order.waits_for, [vec![1], vec![], vec![], vec![], vec![0, 1]]);
    }

    #[test]
    fn circles_become_lines_and_keep_their_other_waits() {
        let mut waits_for = [vec![2], vec![0, 3], vec![1], vec![4], vec![3], vec![1]];
        assert_eq!(straighten(&mut waits_for), [vec![0, 1, 2], vec![3, 4]]);
        assert_eq!(waits_for, [vec![], vec![3, 0], vec![1], vec![], vec![3], vec![1]]);
    }
}
