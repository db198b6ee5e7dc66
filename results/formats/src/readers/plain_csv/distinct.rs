//! One value for each distinct list of cells, since most cells repeat from row to row.

use std::collections::HashMap;

use anyhow::Result;

pub(super) struct Distinct<T> {
    pub values: Vec<T>,
    places: HashMap<String, u32>,
    key: String,
    /// Files are sorted by series or by date, so one of the two is usually that of the row before.
    previous: (String, u32),
}

impl<T> Distinct<T> {
    pub(super) fn new() -> Self {
        Self {
            values: Vec::new(),
            places: HashMap::new(),
            key: String::new(),
            previous: (String::new(), 0),
        }
    }

    /// The place in `values` of what `make` gave when these cells were first seen.
    pub(super) fn place(
        &mut self,
        cells: &[&str],
        make: impl FnOnce() -> Result<T>,
    ) -> Result<u32> {
        self.key.clear();
        for cell in cells {
            self.key.push_str(cell);
            // The text has no carriage returns, so no cell holds one.
            self.key.push('\r');
        }
        if self.key == self.previous.0 {
            return Ok(self.previous.1);
        }
        let place = match self.places.get(&self.key) {
            Some(&place) => place,
            None => {
                let place = self.values.len() as u32;
                self.values.push(make()?);
                self.places.insert(self.key.clone(), place);
                place
            }
        };
        std::mem::swap(&mut self.key, &mut self.previous.0);
        self.previous.1 = place;
        Ok(place)
    }
}
