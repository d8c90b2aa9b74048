//! The answers of services that take forms, as CloudFormation does.

/// An element that holds `text`.
pub fn element(name: &str, text: &str) -> String {
    format!("<{name}>{}</{name}>", text.replace('&', "&amp;").replace('<', "&lt;"))
}

/// A success that holds these elements.
pub fn result(action: &str, elements: &str) -> String {
    format!("<{action}Response><{action}Result>{elements}</{action}Result></{action}Response>")
}

/// A refusal.
pub fn error(code: &str, message: &str) -> String {
    let fields = element("Code", code) + &element("Message", message);
    format!("<ErrorResponse><Error>{fields}</Error></ErrorResponse>")
}
