// When two names would collide in some language's generated code.
//
// `drift --patch` must propose no name that the generator refuses. So `waffo-schemas` compiles this same file,
// which therefore imports nothing and has no inner doc comment.

/// Java adds this value to every enum.
pub const JAVA_ENUM_VALUE: &str = "UNRECOGNIZED";

/// What decides which accessors Java derives from a field.
#[derive(Clone, Copy, Debug)]
pub enum FieldForm {
    List,
    Map,
    Enum,
    Other,
}

/// Names that fold alike collide in some language, since each has its own rule for case and underscores.
pub fn folded(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// The folded names that a field takes: its own, and those of the accessors that Java derives from it.
pub fn names_of_field(name: &str, form: FieldForm) -> Vec<String> {
    let suffixes: &[&str] = match form {
        FieldForm::List => &["", "count", "list"],
        FieldForm::Map => &["", "count", "map"],
        FieldForm::Enum => &["", "value"],
        FieldForm::Other => &[""],
    };
    suffixes.iter().map(|suffix| folded(name) + suffix).collect()
}
