//! The `stackhand` commands that work on the project of a resource or a hook: [`new`] starts one, [`generate`]
//! writes its model and [`package`] prepares it for the registry.
//!
//! Each takes its parsed arguments and returns a report for the user.

mod error;
mod generate;
mod new;
mod package;
mod project;
mod schema;
mod text_file;

pub use error::Error;
pub use generate::{GenerateArgs, generate};
pub use new::{NewArgs, new};
pub use package::{PackageArgs, package};
pub use text_file::{read_text, read_text_up_to};
