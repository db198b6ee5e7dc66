//! Who else is on a GPU, and how much of its memory is this process's.

use super::gpu::{Gpu, Reading, Users};

/// A CUDA context takes about 100 MiB on the smallest cards. What the driver keeps for a listed
/// process without charging it to that process is far less.
const LEAST_BYTES_OF_A_PROCESS: u64 = 96 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Neighbours {
    pub(super) count: usize,
    /// Whether any may compute, unlike a display server, which only draws.
    pub(super) may_compute: bool,
}

/// For a process that is on the GPU itself. It counts, and does not look for its own id, because
/// in a container older drivers give the host's ids. `used_before` is the GPU's memory in use
/// before this process opened it.
pub(super) fn neighbours(gpu: &dyn Gpu, used_before: Option<u64>) -> Reading<Neighbours> {
    let users = gpu.users()?;
    let is_all_told = !users.is_empty() && users.values().all(|user| user.bytes.is_some());
    let used = match is_all_told {
        true => gpu.used_bytes().ok(),
        false => used_before,
    };
    let is_hidden = used.is_some_and(|used| hides_a_process(used, &users));
    let computing = users.values().filter(|user| user.computes).count();
    let own = users.get(&gpu.own_pid());
    Ok(Neighbours {
        count: users.len().saturating_sub(1) + usize::from(is_hidden),
        may_compute: is_hidden || computing > usize::from(own.is_none_or(|own| own.computes)),
    })
}

/// For a process that is on no GPU.
pub(super) fn user_count(gpu: &dyn Gpu) -> Reading<usize> {
    let users = gpu.users()?;
    let is_hidden = hides_a_process(gpu.used_bytes()?, &users);
    Ok(users.len().max(is_hidden.into()))
}

/// What this process holds: by the driver's own account, or else by the growth of a GPU that it
/// has to itself.
pub(super) fn held_bytes(gpu: &dyn Gpu, used_before: &Reading<u64>) -> Reading<u64> {
    let users = gpu.users()?;
    if let Some(bytes) = users.get(&gpu.own_pid()).and_then(|own| own.bytes) {
        return Ok(bytes);
    }
    let used_before = used_before.clone()?;
    if neighbours(gpu, Some(used_before))?.count > 0 {
        return Err("the GPU is shared, and the driver does not tell this process's part".into());
    }
    Ok(gpu.used_bytes()?.saturating_sub(used_before))
}

/// Newer drivers list no process of another container, so only its memory gives it away.
fn hides_a_process(used: u64, users: &Users) -> bool {
    let listed = users.values().filter_map(|user| user.bytes).sum();
    used.saturating_sub(listed) >= LEAST_BYTES_OF_A_PROCESS
}

#[cfg(test)]
mod tests {
    use super::super::scripted::{Scripted, users};
    use super::*;

    #[test]
    fn our_memory_is_never_a_guess_that_includes_others() {
        let held = |listed: &[(u32, Option<u64>)]| {
            let gpu = Scripted::default();
            gpu.state().users = users(listed.iter().copied());
            gpu.state().used_bytes = 900;
            held_bytes(&gpu, &Ok(200)).ok()
        };
        let own = std::process::id();
        assert_eq!(held(&[(own, Some(50)), (own + 1, Some(850))]), Some(50));
        assert_eq!(held(&[(own, None)]), Some(700));
        assert_eq!(held(&[(own + 1, Some(1))]), Some(700));
        assert_eq!(held(&[(own + 1, Some(1)), (own + 2, Some(1))]), None);
    }
}
