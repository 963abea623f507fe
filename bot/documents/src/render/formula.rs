//! Draws a formula that is written in TeX.

use std::path::Path;

use ratex_layout::{LayoutOptions, layout, to_display_list};
use ratex_svg::{SvgOptions, render_to_svg};
use resvg::tiny_skia::{Pixmap, Transform};

use super::SCALE;
use crate::DocumentError;

/// These are CSS pixels. Formulas look smaller than text of the same size.
const FONT_SIZE: f64 = 19.0;
const PADDING: f64 = 2.0;
const MAX_SIDE: f64 = 2000.0;

/// Its measures are CSS pixels.
pub(super) struct Formula {
    pub(super) png: Vec<u8>,
    pub(super) width: f64,
    pub(super) height: f64,
    /// How far it reaches below the line of text.
    pub(super) depth: f64,
}

impl Formula {
    pub(super) fn draw(
        tex: &str,
        is_display: bool,
        font_folder: &Path,
    ) -> Result<Self, DocumentError> {
        let style = if is_display { "" } else { r"\textstyle " };
        let nodes = ratex_parser::parse(&format!("{style}{tex}")).map_err(DocumentError::unfit)?;
        let list = to_display_list(&layout(&nodes, &LayoutOptions::default()));
        let [width, height] = [list.width, list.height + list.depth]
            .map(|ems| (ems * FONT_SIZE + 2.0 * PADDING).ceil());
        let pixels = |length: f64| length as u32 * SCALE;
        let canvas =
            (width.max(height) <= MAX_SIDE).then(|| Pixmap::new(pixels(width), pixels(height)));
        let mut canvas =
            canvas.flatten().ok_or_else(|| DocumentError::unfit("a formula is too large"))?;
        let options = SvgOptions {
            font_size: FONT_SIZE,
            padding: PADDING,
            stroke_width: 0.8,
            embed_glyphs: true,
            ..SvgOptions::default()
        };
        let svg = render_to_svg(&list, &options);
        let tree = crate::write::read_svg(svg.as_bytes(), Some(font_folder))?;
        let scale =
            (list.width * FONT_SIZE + 2.0 * PADDING) as f32 * SCALE as f32 / tree.size().width();
        resvg::render(&tree, Transform::from_scale(scale, scale), &mut canvas.as_mut());
        let png = canvas.encode_png().map_err(DocumentError::unfit)?;
        Ok(Self { png, width, height, depth: list.depth * FONT_SIZE + PADDING })
    }
}
