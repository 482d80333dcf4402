//! Prints a function in f64 and in f32, for each line of arguments on standard input:
//!
//! ```text
//! echo 20 -10.5 | cargo run -p gradvet-special --example evaluate -- polygamma
//! ```

#[path = "../tests/special/by_name.rs"]
mod by_name;

fn main() -> std::io::Result<()> {
    let name = std::env::args().nth(1).expect("the name of a function");
    for line in std::io::stdin().lines() {
        let arguments = by_name::numbers(&line?);
        let wide = by_name::evaluate(&name, &arguments, |x| x);
        let narrow = by_name::evaluate(&name, &arguments, |x| x as f32);
        println!("{wide:e} {:e}", f64::from(narrow));
    }
    Ok(())
}
