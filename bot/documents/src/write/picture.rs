//! Draws SVG.

use std::{path::Path, sync::Arc};

use image::{
    ExtendedColorType,
    codecs::ico::{IcoEncoder, IcoFrame},
};
use resvg::{
    tiny_skia::{Pixmap, Transform},
    usvg::{
        FontdbResolver, ImageHrefResolver, Options, Resolvers, Tree,
        fontdb::{Database, Family, Query},
    },
};
use serde::{Deserialize, Serialize};

use crate::DocumentError;

const MAX_SIDE: u32 = 4096;
const MAX_ICON_SIDE: u32 = 256;

/// What to make of an SVG file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Picture {
    /// A PNG whose longer side has this many pixels, up to 4,096. With none, the drawing's own size.
    Png(Option<u32>),
    /// An icon with a square of each of these sides, up to 256.
    Ico(Vec<u32>),
}

/// The library expects Windows's fonts, and leaves out text whose font is missing.
fn system_fonts(own_folder: Option<&Path>) -> Database {
    let mut fonts = Database::new();
    own_folder.into_iter().for_each(|folder| fonts.load_fonts_dir(folder));
    fonts.load_system_fonts();
    let families = fonts.faces().filter_map(|face| Some(face.families.first()?.0.clone()));
    if let Some(usual) = families.min_by_key(|name| (!name.ends_with(" Sans"), name.clone())) {
        let lacks = |fonts: &Database, family| {
            fonts.query(&Query { families: &[family], ..Query::default() }).is_none()
        };
        if lacks(&fonts, Family::Serif) {
            fonts.set_serif_family(&usual);
        }
        if lacks(&fonts, Family::SansSerif) {
            fonts.set_sans_serif_family(usual);
        }
    }
    fonts
}

/// In the middle, and as large as fits.
fn png(tree: &Tree, (width, height): (u32, u32), most: u32) -> Result<Vec<u8>, DocumentError> {
    let canvas = Some((width, height))
        .filter(|_| width.max(height) <= most)
        .and_then(|_| Pixmap::new(width, height));
    let mut canvas = canvas
        .ok_or_else(|| DocumentError::unfit(format!("a side must have 1 to {most} pixels")))?;
    let (size, width, height) = (tree.size(), width as f32, height as f32);
    let scale = (width / size.width()).min(height / size.height());
    let (left, top) =
        ((width - size.width() * scale) / 2.0, (height - size.height() * scale) / 2.0);
    resvg::render(
        tree,
        Transform::from_scale(scale, scale).post_translate(left, top),
        &mut canvas.as_mut(),
    );
    canvas.encode_png().map_err(DocumentError::unfit)
}

pub(crate) fn read_svg(svg: &[u8], font_folder: Option<&Path>) -> Result<Tree, DocumentError> {
    read_svg_with(svg, font_folder, &|_| None)
}

/// `picture` gives the bytes of a picture that the drawing names.
pub(crate) fn read_svg_with(
    svg: &[u8],
    font_folder: Option<&Path>,
    picture: &(dyn Fn(&str) -> Option<Vec<u8>> + Sync),
) -> Result<Tree, DocumentError> {
    let font_folder = font_folder.map(Path::to_owned);
    let fonts = FontdbResolver::new(move || system_fonts(font_folder.as_deref()));
    let mut resolvers = Resolvers { font: &fonts, ..Resolvers::default() };
    // By default it would read any picture on this machine.
    resolvers.image_href.resolve_string = Box::new(|name, options, resolvers| {
        let read = ImageHrefResolver::default_data_resolver();
        read("text/plain", Arc::new(picture(name)?), options, resolvers)
    });
    Tree::from_data(svg, &Options::default(), &resolvers).map_err(DocumentError::damaged)
}

impl Picture {
    pub(crate) fn of(&self, svg: &[u8]) -> Result<Vec<u8>, DocumentError> {
        self.of_tree(&read_svg(svg, None)?)
    }

    pub(crate) fn of_tree(&self, tree: &Tree) -> Result<Vec<u8>, DocumentError> {
        match self {
            Self::Png(side) => {
                let (width, height) = (tree.size().width(), tree.size().height());
                let scale = side.map_or(1.0, |side| side as f32 / width.max(height));
                let pixels =
                    |length: f32| ((length * scale).round() as u32).max((scale > 0.0).into());
                png(tree, (pixels(width), pixels(height)), MAX_SIDE)
            }
            Self::Ico(sides) => {
                let frame = |&side: &u32| {
                    IcoFrame::with_encoded(
                        png(tree, (side, side), MAX_ICON_SIDE)?,
                        side,
                        side,
                        ExtendedColorType::Rgba8,
                    )
                    .map_err(DocumentError::unfit)
                };
                let (frames, mut icon) =
                    (sides.iter().map(frame).collect::<Result<Vec<_>, _>>()?, Vec::new());
                IcoEncoder::new(&mut icon).encode_images(&frames).map_err(DocumentError::unfit)?;
                Ok(icon)
            }
        }
    }
}
