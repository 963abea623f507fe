//! Turns the catalogues into methods of `Texts`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let catalogues =
        rosetta_build::config().source("en", "locales/en.json").source("zh", "locales/zh-CN.json");
    Ok(catalogues.fallback("en").name("Texts").generate()?)
}
