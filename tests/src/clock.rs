//! A bridge whose wall clock is wrong, by way of libfaketime.

use std::fs;

use crate::setup::Setup;

const OFFSET_FILE: &str = "clock-offset";

impl Setup {
    /// Shifts the wall clock of the bridge by `offset`, such as `+365d`, `-2h` or `+0`.
    pub fn shifted_clock(self, offset: &str) -> Self {
        let folders = fs::read_dir("/usr/lib").expect("Debian's layout").flatten();
        let mut libraries = folders.map(|folder| folder.path().join("faketime/libfaketimeMT.so.1"));
        let library = libraries.find(|library| library.exists()).expect("libfaketime is installed");
        self.set_clock(offset);
        let file = self.folder().join(OFFSET_FILE);
        self.variable("LD_PRELOAD", library.display())
            .variable("FAKETIME_TIMESTAMP_FILE", file.display())
            .variable("FAKETIME_NO_CACHE", 1)
            .variable("DONT_FAKE_MONOTONIC", 1)
    }

    /// Changes the offset of [`Self::shifted_clock`], under a running bridge too.
    pub fn set_clock(&self, offset: &str) {
        let draft = self.folder().join("clock-draft");
        fs::write(&draft, offset).expect("a writable folder");
        fs::rename(draft, self.folder().join(OFFSET_FILE)).expect("a writable folder");
    }
}
