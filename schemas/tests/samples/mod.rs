//! The example bodies.

/// Each file's name and text, in name order.
pub fn examples() -> Vec<(String, String)> {
    let read = |entry: std::io::Result<std::fs::DirEntry>| {
        let path = entry.expect("the folder is readable").path();
        (path.display().to_string(), std::fs::read_to_string(&path).expect("an example is text"))
    };
    let mut examples: Vec<_> = std::fs::read_dir("examples").expect("the folder exists").map(read).collect();
    examples.sort();
    assert!(!examples.is_empty());
    examples
}
