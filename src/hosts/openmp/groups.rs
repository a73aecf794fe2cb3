//! Moving the libraries that share a copy of libgomp to Keel, all together, and back.
//!
//! A move has three steps. First the copy's symbol table is made to name Keel's entry points, so
//! that the loader binds every later library to them by itself. Then the imports that are bound
//! already are rebound. Only then do regions begin to run on Keel. A move that fails half way has
//! therefore changed nothing that a program can see, and moving back only undoes the last step.

use std::mem;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Mutex, PoisonError};

use super::entries::Entry;
use super::environment::Environment;
use super::rebind::{functions, is_redefined, rebind_users, redefine};
use super::report::{Group, NOT_INSTALLED, Report, Told};
use super::runtime::{MAX_COPIES, Runtime};
use super::survey::{Libgomp, Survey};
use super::verdict::{Judge, Provider};
use crate::parallel::is_verbose;
use crate::sys::errand::Errand;
use crate::sys::fork::PerProcess;
use crate::sys::fork_gate::between_forks;
use crate::sys::load_watch::LoadWatch;
use crate::sys::objects::{is_list_usable, wait_for_loader, with_objects_locked};
use crate::sys::{self, cancellation};

/// It is taken only under the loader's lock, so nobody ever waits for it. A lock of Keel's own
/// could be taken before the loader's by one thread, and after it by another.
static STATE: Mutex<State> = Mutex::new(State {
    survey: Survey::new(),
    decisions: Vec::new(),
    told: Told::new(),
});

static LOADS: LoadWatch = LoadWatch::new();

/// Its methods run only inside `with_state`, which has the list locked and the survey up to date.
struct State {
    survey: Survey,
    decisions: Vec<Decision>,
    told: Told,
}

/// What has become of one copy of libgomp.
struct Decision {
    /// Where the copy is loaded.
    start: usize,
    /// How many objects had been loaded by then.
    made_at: u64,
    /// It is there once the copy's symbols have begun to name its entry points.
    runtime: Option<Box<Runtime>>,
    /// Why the group stays. It does not try again, since each move loses the members' thread-locals.
    reason: Option<String>,
}

/// Moves each group that is new and can move. `None` if the loader's list cannot be read.
pub(super) fn install() -> Option<Report> {
    let (begun, report) = with_state(State::begin_moves)?;
    if begun.is_empty() {
        return Some(report);
    }
    // A library that another thread is loading may have been bound before the symbols changed.
    wait_for_loader();
    Some(with_state(|state| state.finish_moves(&begun))?.1)
}

pub(super) fn report() -> Option<Report> {
    Some(with_state(|_| {})?.1)
}

/// Every region asks this, since a library that has been loaded since the last may run inside it.
/// Its thread may hold a lock that the loader's holder waits for, as with Python's global one.
fn catch_up() -> bool {
    !LOADS.has_news() || send_errand() && is_list_usable()
}

/// Returns whether another thread has caught up in time. While one is late, no other is sent.
#[cold]
fn send_errand() -> bool {
    static LATE: PerProcess<Mutex<Option<Errand>>> = PerProcess::new();
    let late = || (LATE.get_or_init(Mutex::default).lock()).unwrap_or_else(PoisonError::into_inner);
    if late().as_ref().is_some_and(|errand| !errand.is_done()) {
        return false;
    }
    let errand = Errand::run(|| drop(report()));
    let is_done = errand.is_done();
    if !is_done {
        *late() = Some(errand);
        sys::log(format_args!(
            "OpenMP regions run on libgomp until the dynamic loader lets Keel check a new library"
        ));
    }
    is_done
}

fn with_state<R>(change: impl Fn(&mut State) -> R) -> Option<(R, Report)> {
    let _deferral = cancellation::defer();
    let mut whole = 0;
    loop {
        let step = |loads| {
            let mut state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
            state.survey.update(loads);
            state.forget_unloaded();
            if mem::replace(&mut whole, loads) != loads && state.has_doubts() {
                return None;
            }
            state.judge_again();
            let result = change(&mut state);
            LOADS.note(loads);
            let report = state.report();
            Some((state.told.news(&report, is_verbose()), result, report))
        };
        match between_forks(|| with_objects_locked(step))? {
            None => wait_for_loader(),
            Some((news, result, report)) => {
                news.iter().for_each(|it| sys::log(format_args!("{it}")));
                return Some((result, report));
            }
        }
    }
}

impl State {
    /// A copy can be unloaded and another loaded in its place. That one has its own symbols again,
    /// and its libraries may have no fault.
    fn forget_unloaded(&mut self) {
        let judge = judge(&self.survey, &self.decisions);
        self.decisions.retain(|decision| {
            let is_same = |libgomp: &Libgomp| match decision.runtime {
                _ if libgomp.read_at <= decision.made_at => true,
                // SAFETY: see `State`.
                Some(_) => unsafe { is_redefined(libgomp) },
                None => judge.objection(provider(libgomp, &[])) == decision.reason,
            };
            (self.survey.copies.iter()).any(|it| decision.is_for(it) && is_same(it))
        });
    }

    /// Whether a group that could be on Keel should be judged only once the loader has finished.
    fn has_doubts(&self) -> bool {
        let (judge, decisions) = (judge(&self.survey, &self.decisions), &self.decisions);
        let stays = |libgomp| {
            decisions
                .iter()
                .any(|it| it.is_for(libgomp) && it.reason.is_some())
        };
        (self.survey.copies.iter())
            .any(|it| !stays(it) && judge.has_doubts(provider(it, decisions)))
    }

    fn judge_again(&mut self) {
        let judge = judge(&self.survey, &self.decisions);
        for libgomp in &self.survey.copies {
            let provider = provider(libgomp, &self.decisions);
            let is_open = |it: &&mut Decision| it.is_for(libgomp) && it.reason.is_none();
            if let Some(decision) = self.decisions.iter_mut().find(is_open) {
                let mut imports = judge.members(provider).flat_map(|user| &user.imports);
                let has_tasks = imports.any(|(_, entry)| entry.is_some_and(Entry::creates_tasks));
                (decision.runtime.iter()).for_each(|it| it.has_tasks.store(has_tasks, Relaxed));
                // A first call that overlapped the move can have stored an original after it.
                let on = (decision.runtime.as_ref()).filter(|it| it.is_on.load(Relaxed));
                // SAFETY: see `State`; the runtime was turned on after a wait for the loader.
                let rebind = || unsafe { rebind_users(&self.survey, on?) }.err();
                if let Some(reason) = judge.objection(provider).or_else(rebind) {
                    decision.stay(reason);
                }
            }
        }
    }

    /// Returns where the copies are whose moves are under way, by whichever thread.
    fn begin_moves(&mut self) -> Vec<usize> {
        for libgomp in &self.survey.copies {
            if !self.decisions.iter().any(|it| it.is_for(libgomp)) {
                let mut decision = Decision {
                    start: libgomp.extent.start,
                    made_at: self.survey.loads,
                    runtime: None,
                    reason: None,
                };
                decision.reason = self.begin_move(libgomp, &mut decision.runtime).err();
                self.decisions.push(decision);
            }
        }
        let moving = self.decisions.iter().filter(|it| it.moving().is_some());
        moving.map(|decision| decision.start).collect()
    }

    fn begin_move(
        &self,
        libgomp: &Libgomp,
        place: &mut Option<Box<Runtime>>,
    ) -> Result<(), String> {
        let environment = Environment::read();
        let provider = provider(libgomp, &self.decisions);
        if let Some(reason) = judge(&self.survey, &self.decisions).objection(provider) {
            return Err(reason);
        }
        // SAFETY: see `State`.
        if unsafe { is_redefined(libgomp) } {
            return Err("another library has taken it over".into());
        }
        if environment.displays_affinity {
            return Err("OMP_DISPLAY_AFFINITY asks for a list of libgomp's own threads".into());
        }
        let queries = (libgomp.queries).ok_or("Keel needs the libgomp of GCC 6 or later")?;
        let runtimes = || self.decisions.iter().flat_map(|it| &it.runtime);
        let copy = ((0..MAX_COPIES).find(|&copy| runtimes().all(|it| it.copy != copy)))
            .ok_or_else(|| format!("Keel has room for {MAX_COPIES} copies of libgomp"))?;
        // SAFETY: see `State`. The runtime is boxed, and its decision is kept while the copy is loaded.
        unsafe {
            let originals = functions(libgomp).collect();
            let runtime = Runtime::new(copy, originals, queries, environment, catch_up);
            redefine(libgomp, place.insert(Box::new(runtime)))
        }
    }

    fn finish_moves(&mut self, begun: &[usize]) {
        for decision in self
            .decisions
            .iter_mut()
            .filter(|it| begun.contains(&it.start))
        {
            if let Some(runtime) = decision.moving() {
                // SAFETY: see `State`; `install` has waited for the loader.
                match unsafe { rebind_users(&self.survey, runtime) } {
                    Ok(()) => runtime.is_on.store(true, Release),
                    Err(reason) => decision.stay(reason),
                }
            }
        }
    }

    fn report(&self) -> Report {
        let judge = judge(&self.survey, &self.decisions);
        let groups = self.survey.copies.iter().map(|libgomp| {
            let members = judge.members(provider(libgomp, &self.decisions));
            let decision = self.decisions.iter().find(|it| it.is_for(libgomp));
            Group {
                runtime: Some(libgomp.name.path.clone()),
                libraries: members.map(|user| user.name.path.clone()).collect(),
                reason: match decision.filter(|it| it.moving().is_none()) {
                    Some(decision) => decision.reason.clone(),
                    None => Some(NOT_INSTALLED.into()),
                },
            }
        });
        let outsiders = judge.outsiders().map(|user| Group {
            runtime: None,
            libraries: vec![user.name.path.clone()],
            reason: Some("Keel can take the place of a shared libgomp only".into()),
        });
        Report {
            groups: groups.chain(outsiders).collect(),
        }
    }
}

impl Decision {
    fn is_for(&self, libgomp: &Libgomp) -> bool {
        self.start == libgomp.extent.start
    }

    /// The runtime, if the move has begun and not ended.
    fn moving(&self) -> Option<&Runtime> {
        (self.runtime.as_deref()).filter(|it| self.reason.is_none() && !it.is_on.load(Relaxed))
    }

    fn stay(&mut self, reason: String) {
        self.reason = Some(reason);
        (self.runtime.iter()).for_each(|runtime| runtime.is_on.store(false, Release));
    }
}

fn provider<'a>(libgomp: &'a Libgomp, decisions: &[Decision]) -> Provider<'a> {
    let decision = decisions.iter().find(|it| it.is_for(libgomp));
    let copy = decision.and_then(|it| Some(it.runtime.as_ref()?.copy));
    Provider { libgomp, copy }
}

fn judge<'a>(survey: &'a Survey, decisions: &[Decision]) -> Judge<'a> {
    let providers = survey.copies.iter().map(|it| provider(it, decisions));
    // SAFETY: see `State`.
    unsafe { Judge::new(survey, providers.collect()) }
}
