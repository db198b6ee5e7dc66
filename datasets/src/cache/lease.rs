//! Which entries running commands need. Each process lists its own, beside a lock that ends with it.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use super::sections::entry_of;
use super::{is_abandoned, root};

const LEASES: &str = "in-use";
const JOBS: &str = "jobs";
/// Apart from the list, which a lock would make unreadable on Windows.
const LOCK: &str = "lock";
const LIST: &str = "entries";

/// By the cache's root.
static OWN: Mutex<BTreeMap<PathBuf, Lease>> = Mutex::new(BTreeMap::new());

struct Lease {
    folder: PathBuf,
    list: File,
    held: HashSet<PathBuf>,
    _lock: File,
}

/// What is needed at one moment. No process can take an entry until this is dropped.
pub(super) struct InUse {
    /// Relative to the cache.
    pub entries: HashSet<PathBuf>,
    /// Commands that are running, and jobs that may still be waiting to.
    pub users: usize,
    _turn: File,
}

/// Marks the entry that `path` lies in as just used, and keeps it until this process ends. Call it
/// before looking whether the entry exists.
pub fn hold(path: &Path) {
    // A cache that cannot be written cannot be evicted from either.
    let _ = root().map(|root| hold_in(&root, path));
}

/// Keeps all that this process holds for as long as a job's folder lasts, which may wait in a queue.
pub fn hand_over(job: &Path) -> anyhow::Result<()> {
    let own = OWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(lease) = own.get(&root()?) {
        fs::copy(lease.folder.join(LIST), job.join(LIST))?;
    }
    Ok(())
}

fn hold_in(root: &Path, path: &Path) -> io::Result<()> {
    let mut own = OWN.lock().unwrap_or_else(PoisonError::into_inner);
    let turn = turn(root)?;
    // Where a file system has no locks, a lease counts until it is old.
    let _ = turn.lock_shared();
    let lease = match own.entry(root.to_owned()) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => place.insert(Lease::begin(root)?),
    };
    if let Some(entry) = path.strip_prefix(root).ok().and_then(entry_of) {
        if lease.held.insert(entry.clone()) {
            lease
                .list
                .write_all(format!("{}\n", entry.display()).as_bytes())?;
        }
        open_folder(&root.join(entry))?.set_modified(SystemTime::now())?;
    }
    Ok(())
}

impl Lease {
    fn begin(root: &Path) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(root.join(LEASES))?.keep();
        let lock = File::create(folder.join(LOCK))?;
        let _ = lock.lock();
        Ok(Self {
            list: File::create(folder.join(LIST))?,
            held: HashSet::new(),
            _lock: lock,
            folder,
        })
    }
}

impl InUse {
    /// Also removes the leases of processes that have ended.
    pub(super) fn now(root: &Path) -> io::Result<Self> {
        let turn = turn(root)?;
        let _ = turn.lock();
        let folders = |name| {
            let all = fs::read_dir(root.join(name))
                .into_iter()
                .flatten()
                .flatten();
            all.map(|entry| entry.path()).filter(|path| path.is_dir())
        };
        let (running, ended): (Vec<_>, Vec<_>) =
            folders(LEASES).partition(|lease| is_running(lease));
        for lease in ended {
            // One that stays costs only room.
            let _ = fs::remove_dir_all(lease);
        }
        let waiting = folders(JOBS).filter(|job| job.join(LIST).exists() && !is_abandoned(job));
        let (mut entries, mut users) = (HashSet::new(), 0);
        for folder in running.into_iter().chain(waiting) {
            match fs::read_to_string(folder.join(LIST)) {
                // The job has just been collected.
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                list => entries.extend(list?.lines().map(PathBuf::from)),
            }
            users += 1;
        }
        Ok(Self {
            entries,
            users,
            _turn: turn,
        })
    }
}

fn is_running(lease: &Path) -> bool {
    let lock = File::options().write(true).open(lease.join(LOCK));
    match lock.map(|lock| lock.try_lock()) {
        Ok(Ok(())) => false,
        Ok(Err(TryLockError::WouldBlock)) => true,
        _ => !is_abandoned(lease),
    }
}

/// Those who take entries share its lock, and whoever evicts has it alone.
fn turn(root: &Path) -> io::Result<File> {
    let leases = root.join(LEASES);
    fs::create_dir_all(&leases)?;
    // NFS gives a shared lock only on a file that is open for reading.
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(leases.join(LOCK))
}

#[cfg(not(windows))]
fn open_folder(path: &Path) -> io::Result<File> {
    File::open(path)
}

#[cfg(windows)]
fn open_folder(path: &Path) -> io::Result<File> {
    use std::os::windows::fs::OpenOptionsExt;
    const FILE_WRITE_ATTRIBUTES: u32 = 0x100;
    const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
    File::options()
        .access_mode(FILE_WRITE_ATTRIBUTES)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS)
        .open(path)
}
