//! Which place each member of a team is bound to, under `OMP_PROC_BIND`.

use std::cell::Cell;

use crate::sys::affinity::{self, CpuSet};

const PRIMARY: u32 = 2;
const SPREAD: u32 = 4;

/// A member's place, and the run of places that its own teams share out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Seat {
    pub(super) place: usize,
    pub(super) first: usize,
    pub(super) count: usize,
}

impl Seat {
    /// That of a thread outside regions, if there are any places.
    pub(super) fn initial(places: usize) -> Option<Self> {
        (places > 0).then_some(Self {
            place: 0,
            first: 0,
            count: places,
        })
    }

    /// That of member `number` in a team of `size`, which the thread in this seat has started.
    pub(super) fn of_member(self, policy: u32, number: usize, size: usize) -> Self {
        let (own, count) = (self.place - self.first, self.count);
        let steps = if size > count {
            number * count / size
        } else {
            number
        };
        let place = self.first + (own + steps) % count;
        match policy {
            PRIMARY => self,
            SPREAD if size > count => Self {
                place,
                first: place,
                count: 1,
            },
            SPREAD => {
                let edge =
                    |part: usize| self.first + part * (count / size) + part.min(count % size);
                let own_part = (1..size).take_while(|&it| edge(it) <= self.place).count();
                let part = (own_part + number) % size;
                Self {
                    place: if number == 0 { self.place } else { edge(part) },
                    first: edge(part),
                    count: edge(part + 1) - edge(part),
                }
            }
            _ => Self { place, ..self },
        }
    }
}

/// Binds the calling thread to `place`. A region is right on any CPU, so a failure is not reported.
pub(super) fn bind(place: &CpuSet) {
    thread_local! {
        /// It is only compared.
        static BOUND_TO: Cell<*const CpuSet> = const { Cell::new(std::ptr::null()) };
    }
    if !std::ptr::eq(BOUND_TO.replace(place), place) {
        drop(affinity::set_mask_of(affinity::current_thread(), place));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn team(own: usize, policy: u32, size: usize) -> Vec<(usize, usize, usize)> {
        let seat = Seat {
            place: own,
            first: 2,
            count: 5,
        };
        let seats = (0..size).map(|number| seat.of_member(policy, number, size));
        seats.map(|it| (it.place, it.first, it.count)).collect()
    }

    #[test]
    fn close_members_follow_their_primary_and_wrap_round() {
        assert_eq!(team(5, 3, 3), [(5, 2, 5), (6, 2, 5), (2, 2, 5)]);
        let places: Vec<_> = team(2, 3, 7).iter().map(|seat| seat.0).collect();
        assert_eq!(places, [2, 2, 3, 4, 4, 5, 6]);
        assert_eq!(team(4, PRIMARY, 2), [(4, 2, 5); 2]);
    }

    #[test]
    fn spread_members_divide_the_places() {
        assert_eq!(team(3, SPREAD, 2), [(3, 2, 3), (5, 5, 2)]);
        assert_eq!(team(6, SPREAD, 3), [(6, 6, 1), (2, 2, 2), (4, 4, 2)]);
        assert_eq!(team(6, SPREAD, 6)[..3], [(6, 6, 1), (6, 6, 1), (2, 2, 1)]);
    }
}
