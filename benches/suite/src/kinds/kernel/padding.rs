//! The bytes that WGSL's alignment rules leave between a buffer's values.

use std::ops::Range;

use benchlab_engine::kernel::Gap;
use naga::{ArraySize, Handle, Module, Type, TypeInner};

pub(super) fn of(module: &Module, ty: Handle<Type>) -> Vec<Gap> {
    let size = |ty: Handle<Type>| module.types[ty].inner.size(module.to_ctx()) as usize;
    match &module.types[ty].inner {
        &TypeInner::Matrix {
            columns,
            rows,
            scalar,
        } => {
            let (rows, width) = (rows as usize, usize::from(scalar.width));
            let stride = rows.next_power_of_two() * width;
            repeated(
                gap(rows * width..stride).collect(),
                columns as usize,
                stride,
            )
        }
        &TypeInner::Array {
            base,
            size: count,
            stride,
        } => {
            let count = match count {
                ArraySize::Constant(count) => count.get() as usize,
                _ => usize::MAX,
            };
            let stride = stride as usize;
            let element = of(module, base).into_iter().chain(gap(size(base)..stride));
            repeated(element.collect(), count, stride)
        }
        TypeInner::Struct { members, span } => {
            let ends = members
                .iter()
                .skip(1)
                .map(|next| next.offset)
                .chain([*span]);
            let mut gaps = Vec::new();
            for (member, end) in members.iter().zip(ends) {
                let start = member.offset as usize;
                gaps.extend(of(module, member.ty).into_iter().map(|inner| Gap {
                    bytes: start + inner.bytes.start..start + inner.bytes.end,
                    ..inner
                }));
                if !(module.types[member.ty].inner).is_dynamically_sized(&module.types) {
                    gaps.extend(gap(start + size(member.ty)..end as usize));
                }
            }
            gaps
        }
        _ => Vec::new(),
    }
}

fn gap(bytes: Range<usize>) -> impl Iterator<Item = Gap> {
    let repeats = Vec::new();
    (!bytes.is_empty())
        .then_some(Gap { bytes, repeats })
        .into_iter()
}

fn repeated(mut gaps: Vec<Gap>, count: usize, stride: usize) -> Vec<Gap> {
    gaps.iter_mut()
        .for_each(|gap| gap.repeats.push((count, stride)));
    gaps
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each two bytes: `x` for a value and `.` for padding.
    fn picture(members: &str, bytes: usize) -> String {
        let text = format!(
            "enable f16; struct Inner {{ a: f16, b: f32 }} struct All {{ {members} }}
             @group(0) @binding(0) var<storage, read_write> y: All;"
        );
        let module = naga::front::wgsl::parse_str(&text).unwrap();
        let (_, variable) = module.global_variables.iter().next().unwrap();
        let mut buffer = vec![1; bytes];
        for gap in of(&module, variable.ty) {
            gap.clear(&mut buffer);
        }
        buffer
            .chunks(2)
            .map(|pair| if pair == [1, 1] { 'x' } else { '.' })
            .collect()
    }

    #[test]
    fn padding_lies_where_the_layout_rules_put_it() {
        for (members, expected) in [
            ("a: array<vec3f>", "xxxxxx..xxxxxx.."),
            ("a: array<vec3h>", "xxx.xxx."),
            ("a: vec3f, b: f32", "xxxxxxxx"),
            ("a: f32, b: vec2f, c: f32", "xx..xxxxxx.."),
            ("a: mat2x3f, b: f32", "xxxxxx..xxxxxx..xx......"),
            ("a: mat3x2f", "xxxxxxxxxxxx"),
            ("@size(8) a: f32, @align(16) b: f32", "xx......xx......"),
            ("a: array<Inner, 2>, b: array<f32>", "x.xxx.xxxxxxxxxx"),
            ("a: vec4f, b: array<f32>", "xxxxxxxxxxxxxxxxxx"),
            ("a: f32, b: array<array<vec3h, 2>>", "xx..xxx.xxx.xxx.xxx."),
        ] {
            assert_eq!(picture(members, 2 * expected.len()), expected, "{members}");
        }
    }
}
