//! The web page in headless Chromium. The test is ignored where none is on the `PATH`.

use crate::folder::Folder;
use libtest_mimic::Trial;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn tests() -> Vec<Trial> {
    let chromium = find_chromium();
    let absent = chromium.is_none();
    let test = Trial::test("browser::filters_links_and_reproduction_work", || {
        filters_links_and_reproduction_work(&chromium.ok_or("no Chromium on the PATH")?);
        Ok(())
    });
    vec![test.with_ignored_flag(absent)]
}

fn find_chromium() -> Option<PathBuf> {
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let path = env::var_os("PATH")?;
    let mut candidates = env::split_paths(&path).flat_map(|dir| names.map(|name| dir.join(name)));
    candidates.find(|candidate| candidate.is_file())
}

fn dump(chromium: &Path, folder: &Folder, page: &str) -> String {
    let mut browser = Command::new(chromium);
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
    ]);
    browser.args([
        "--disable-background-networking",
        "--disable-component-update",
    ]);
    browser.args([
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--dump-dom",
    ]);
    browser.arg(format!(
        "--user-data-dir={}",
        folder.path("profile").display()
    ));
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&folder.path(page).metadata().unwrap()) == 0 {
        // Chromium does not start as root with its sandbox.
        browser.arg("--no-sandbox");
    }
    String::from_utf8(browser.arg(folder.path(page)).output().unwrap().stdout).unwrap()
}

fn filters_links_and_reproduction_work(chromium: &Path) {
    let folder = Folder::new();
    let tests = "--op sin,amax,amin --dtype f64,f32 --check value,reverse";
    folder.write("known.toml", "[[skip]]\nop = 'amin'\ndtype = 'f64'\nreason = 'slow'\n[[skip]]\nop = ['amin', 'amax']\ncheck = 'value'\nreason = 'slow'");
    folder.run(
        1,
        &format!("suite candle {tests} --expect known.toml --html page.html"),
    );
    let script = include_str!("browser.js");
    let page = format!("{}<script>{script}</script>", folder.read("page.html"));
    folder.write("driven.html", &page);

    let dom = dump(chromium, &folder, "driven.html");
    let (seen, rest) = dom
        .split_once("<body>BEGIN\n")
        .expect(&dom)
        .1
        .split_once("COPY")
        .unwrap();
    let expected = "\
        at first: rows amax,amin,sin; findings amax,amin\n\
        verdict=fail: rows amax,amin; findings amax,amin\n\
        dtype=f64: rows amax,amin,sin; findings amax\n\
        family=unary: rows sin; findings \n\
        op=MAX: rows amax; findings amax\n\
        op=: rows amax,amin,sin; findings amax,amin\n\
        focus: fail ✕\n\
        target: amax\n";
    assert_eq!(seen, expected);

    let copied: Vec<&str> = rest.lines().take(3).collect();
    assert_eq!(copied[0], "gradvet replay - &lt;&lt;'CASE'");
    folder.write("copied.json", copied[1]);
    let case = std::fs::File::open(folder.path("copied.json")).unwrap();
    let replayed = folder.command("replay -").stdin(case).output().unwrap();
    assert!(crate::folder::printed(1, replayed).contains("is still there"));
}
