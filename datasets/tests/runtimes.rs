//! Fetching runtimes, with scripts in place of pip and uv.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, fs, thread};

use benchlab_datasets::cache;
use benchlab_datasets::runtimes::{self, OWN_ONNX_RUNTIME, Runtime};

/// Notes each installation and unpacks a package, then fails unless `online` exists.
const PIP: &str = r#"#!/bin/sh
while [ $# -gt 0 ] && [ "$1" != --target ]; do shift; done
[ $# -gt 0 ] || exit 0
echo "$3" >> "$BENCHLAB_CACHE/asked"
echo "$2" > "$BENCHLAB_CACHE/target"
mkdir -p "$2/package"
touch "$2/package/libfetched.so" "$2/package/libfetched.dylib" "$2/package/__init__.py"
[ -e "$BENCHLAB_CACHE/online" ] || { echo "ERROR: no route" >&2; exit 1; }
"#;

/// What each installer prints on a platform for which the index has no wheel.
const NO_WHEEL: [(&str, &str); 2] = [
    (
        "pip",
        "echo \"  Skipping link: none of the wheel's tags (cp311-cp311-win_amd64) are compatible: \
         onnxruntime-1.32.0-cp311-cp311-win_amd64.whl\"
         echo 'ERROR: No matching distribution found for onnxruntime==1.32.0' >&2",
    ),
    (
        "uv",
        "echo '  cause: Because onnxruntime==1.32.0 has no wheels with a matching platform tag' >&2",
    ),
];

/// One test, because both parts set the process's environment.
#[test]
fn runtimes_are_fetched() {
    whole_and_once();
    with_uv_alone_and_never_where_there_is_no_wheel();
}

fn write_program(path: &Path, script: &str) {
    fs::write(path, script).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn with_uv_alone_and_never_where_there_is_no_wheel() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    // SAFETY: this is the only test of its program, and its threads have ended.
    unsafe {
        env::set_var("PATH", root);
        env::set_var(cache::VARIABLE, root);
        env::remove_var(OWN_ONNX_RUNTIME);
    }
    for (name, complaint) in NO_WHEEL {
        let script = format!("#!/bin/sh\n[ $1 = --version ] && exit\n{complaint}\nexit 1");
        write_program(&root.join(name), &script);
        let message = runtimes::install(Runtime::OnnxRuntime)
            .unwrap_err()
            .to_string();
        assert!(message.contains("no wheel for this platform"), "{message}");
        assert!(message.contains(OWN_ONNX_RUNTIME) && !message.contains("network"));
        fs::remove_file(root.join(name)).unwrap();
    }
    write_program(
        &root.join("uv"),
        &PIP.replacen('\n', "\nPATH=/usr/bin:/bin\n", 1),
    );
    fs::write(root.join("online"), "").unwrap();
    runtimes::install(Runtime::OnnxRuntime).unwrap();
    assert!(Runtime::OnnxRuntime.is_installed());
}

fn whole_and_once() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    write_program(&root.join("python3"), PIP);
    let path = format!("{}:{}", root.display(), env::var("PATH").unwrap());
    // SAFETY: this is the only test of its program, and it has started no thread yet.
    unsafe {
        env::set_var("PATH", path);
        env::set_var(cache::VARIABLE, root);
        env::remove_var(OWN_ONNX_RUNTIME);
    }
    let asked = || fs::read_to_string(root.join("asked")).unwrap();

    let both = [Runtime::OnnxRuntime, Runtime::WebGpu];
    for wanted in [&both[..1], &both, &both[..1]] {
        let message = runtimes::prepare(wanted).unwrap_err().to_string();
        assert!(message.contains("no route") && message.contains("`benchlab setup`"));
    }
    assert_eq!(asked().lines().count(), 1);
    assert_eq!(runtimes::library_folders().len(), 0);

    // What a killed fetch leaves, which may be gigabytes, goes with the next attempt.
    let target = fs::read_to_string(root.join("target")).unwrap();
    let abandoned = Path::new(target.trim_end());
    fs::create_dir_all(abandoned).unwrap();

    fs::write(root.join("online"), "").unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| runtimes::install(Runtime::OnnxRuntime).unwrap());
        }
    });
    assert!(!abandoned.parent().unwrap().exists());
    runtimes::prepare(&[Runtime::OnnxRuntime]).unwrap();
    runtimes::prepare(&[]).unwrap();
    assert_eq!(asked(), "onnxruntime==1.32.0\n".repeat(2));
    let [folder] = runtimes::library_folders().try_into().unwrap();
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);

    // SAFETY: the threads above have ended.
    unsafe { env::set_var(OWN_ONNX_RUNTIME, root.join("own/libonnxruntime.so")) };
    assert_eq!(runtimes::library_folders(), [root.join("own")]);
}
