//! The cgroup's CPU quota. `std::thread::available_parallelism` reads it too, but mixes in the
//! calling thread's mask.

use std::fs;
use std::path::Path;

/// The tightest quota on this process's cgroup and those above it, in CPUs, rounded up. `root`
/// stands for `/`.
pub(super) fn cpu_quota(root: &Path) -> Option<usize> {
    let groups = read(&root.join("proc/self/cgroup"))?;
    let mounts = read(&root.join("proc/self/mountinfo"))?;
    let mounts = mounts.lines().filter_map(Mount::parse);
    mounts.filter_map(|mount| mount.quota(root, &groups)).min()
}

#[derive(Clone, Copy)]
enum Version {
    V1,
    V2,
}

/// A mounted hierarchy that may hold the CPU controller.
struct Mount<'a> {
    version: Version,
    /// The cgroup that shows at the mount point; a container sees only its own.
    top: String,
    point: &'a str,
}

impl<'a> Mount<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (mount, filesystem) = line.split_once(" - ")?;
        let mut filesystem = filesystem.split(' ');
        let version = match (filesystem.next()?, filesystem.nth(1)?) {
            ("cgroup2", _) => Version::V2,
            ("cgroup", options) if lists_cpu(options) => Version::V1,
            _ => return None,
        };
        let mut mount = mount.split(' ').skip(3);
        // mountinfo escapes these two, and systemd's unit names are full of backslashes.
        let top = mount.next()?.replace("\\040", " ").replace("\\134", "\\");
        let point = mount.next()?.trim_start_matches('/');
        Some(Self {
            version,
            top,
            point,
        })
    }

    fn quota(&self, root: &Path, groups: &str) -> Option<usize> {
        let group = groups.lines().find_map(|line| self.version.group(line))?;
        let levels = Path::new(group).strip_prefix(&self.top).ok()?.ancestors();
        let point = root.join(self.point);
        levels
            .filter_map(|level| self.version.quota(&point.join(level)))
            .min()
    }
}

impl Version {
    /// The path in a line of `/proc/self/cgroup`, if the line is about this hierarchy.
    fn group(self, line: &str) -> Option<&str> {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        match self {
            Self::V1 => lists_cpu(controllers),
            Self::V2 => controllers.is_empty(),
        }
        .then_some(path)
    }

    fn quota(self, group: &Path) -> Option<usize> {
        let file = |name| read(&group.join(name));
        let text = match self {
            Self::V1 => file("cpu.cfs_quota_us")? + " " + &file("cpu.cfs_period_us")?,
            Self::V2 => file("cpu.max")?,
        };
        // "No limit" is written -1 or max, and neither parses.
        let mut numbers = text
            .split_whitespace()
            .map(|word| word.parse::<usize>().ok());
        let (quota, period) = (numbers.next()??, numbers.next()??);
        (period > 0).then(|| quota.div_ceil(period).max(1))
    }
}

fn lists_cpu(controllers: &str) -> bool {
    controllers.split(',').any(|name| name == "cpu")
}

/// Mount points need not be UTF-8.
fn read(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
}

#[cfg(test)]
mod tests {
    use super::super::mock_root::mock_root;
    use super::*;

    const V2: &str = "24 1 8:1 / / rw - ext4 /dev/sda1 rw\n\
                      30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

    fn quota(groups: &str, mounts: &str, files: &[(&str, &str)]) -> Option<usize> {
        let proc = [
            ("proc/self/cgroup", groups),
            ("proc/self/mountinfo", mounts),
        ];
        cpu_quota(mock_root(&[&proc, files].concat()).path())
    }

    #[test]
    fn a_v2_quota_rounds_up_to_whole_cpus() {
        let of = |max| quota("0::/\n", V2, &[("sys/fs/cgroup/cpu.max", max)]);
        assert_eq!(of("200000 100000\n"), Some(2));
        assert_eq!(of("250000 100000\n"), Some(3));
        assert_eq!(of("1000 100000\n"), Some(1));
        assert_eq!(of("max 100000\n"), None);
        assert_eq!(of("5 0\n"), None);
    }

    #[test]
    fn the_tightest_ancestor_counts() {
        let files = [
            ("sys/fs/cgroup/pods/cpu.max", "800000 100000\n"),
            ("sys/fs/cgroup/pods/a:1/cpu.max", "300000 100000\n"),
            ("sys/fs/cgroup/pods/a:1/app/cpu.max", "max 100000\n"),
            ("sys/fs/cgroup/pods/b/cpu.max", "100000 100000\n"),
        ];
        assert_eq!(quota("0::/pods/a:1/app\n", V2, &files), Some(3));
    }

    #[test]
    fn a_v1_container_sees_its_own_group_at_the_mount_point() {
        let groups = "5:cpuset:/other\n4:cpu,cpuacct:/docker/a\\x2db\n0::/\n";
        let mounts = "40 30 0:31 /other /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n\
            41 30 0:32 /docker/a\\134x2db /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct\n\
            42 30 0:33 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n";
        let of = |limit| {
            let files = [
                ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", limit),
                ("sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n"),
            ];
            quota(groups, mounts, &files)
        };
        assert_eq!(of("200000\n"), Some(4));
        assert_eq!(of("-1\n"), None);
    }

    #[test]
    fn no_cgroups_means_no_quota() {
        assert_eq!(quota("", "", &[]), None);
        assert_eq!(cpu_quota(Path::new("/nonexistent")), None);
    }
}
