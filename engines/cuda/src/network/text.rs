//! The few lines that specialise a kernel: a `Step` of constants, and the function to launch.

use std::fmt::{Display, Write};

use benchlab_engine::DType;
use benchlab_graph::plan::{View, Window};

use super::finish::Finish;
use crate::program::{Argument, Variant};

/// A use of the function template `function`, from `header`.
#[derive(Clone)]
pub(super) struct Text {
    header: &'static str,
    function: &'static str,
    /// Ends the kernel's name, which records and profilers show.
    pub(super) form: String,
    members: String,
    pointers: Vec<Pointer>,
}

#[derive(Clone)]
pub(super) struct Pointer {
    /// Such as `const Half`.
    pub(super) pointee: String,
    pub(super) name: String,
    pub(super) argument: Argument,
}

/// For kernels whose threads do not cooperate.
pub(super) const THREADS: usize = 256;

impl Text {
    pub(super) fn new(header: &'static str, function: &'static str) -> Self {
        Self {
            header,
            function,
            form: "step".to_owned(),
            members: String::new(),
            pointers: Vec::new(),
        }
    }

    pub(super) fn numbers(&mut self, numbers: &[(&str, usize)]) -> &mut Self {
        for (name, value) in numbers {
            self.constant("unsigned", name, value);
        }
        self
    }

    pub(super) fn flag(&mut self, name: &str, value: bool) -> &mut Self {
        self.constant("bool", name, value)
    }

    pub(super) fn constant(&mut self, kind: &str, name: &str, value: impl Display) -> &mut Self {
        self.member(format_args!("static constexpr {kind} {name} = {value};"))
    }

    pub(super) fn alias(&mut self, name: &str, meaning: &str) -> &mut Self {
        self.member(format_args!("using {name} = {meaning};"))
    }

    /// A function from indices to a number of elements.
    pub(super) fn distance(&mut self, name: &str, indices: &[&str], value: &str) -> &mut Self {
        let indices: Vec<_> = indices
            .iter()
            .map(|index| format!("unsigned {index}"))
            .collect();
        let indices = indices.join(", ");
        self.member(format_args!(
            "static INLINE unsigned {name}({indices}) {{ return {value}; }}"
        ))
    }

    /// The function's next argument.
    pub(super) fn pointer(&mut self, pointer: Pointer) -> &mut Self {
        self.pointers.push(pointer);
        self
    }

    pub(super) fn input(&mut self, view: &View) -> &mut Self {
        self.alias("Element", type_name(view.dtype));
        self.pointer(Pointer::reading("input", view))
    }

    /// What `window.cuh` needs. `input` is `[batch.., channels, height, width]`, and `image_start`
    /// is an expression of `group` and `image`.
    pub(super) fn window(
        &mut self,
        input: &View,
        window: &Window,
        output: [usize; 2],
        image_start: &str,
    ) -> &mut Self {
        let channel_axis = input.rank() - 3;
        let names = [("Y", "HEIGHT"), ("X", "WIDTH")];
        for (axis, (letter, extent)) in names.into_iter().enumerate() {
            let (size, before) = (input.shape[channel_axis + 1 + axis], window.before[axis]);
            let last = (output[axis] - 1) * window.stride[axis]
                + (window.size[axis] - 1) * window.dilation[axis];
            self.flag(&format!("PADDED_{letter}"), before > 0 || last >= size);
            self.numbers(&[
                (extent, size),
                (&format!("OUTPUT_{extent}"), output[axis]),
                (&format!("WINDOW_{extent}"), window.size[axis]),
                (
                    &format!("PADDED_{extent}"),
                    before + size + window.after[axis],
                ),
                (&format!("STRIDE_{letter}"), window.stride[axis]),
                (&format!("DILATION_{letter}"), window.dilation[axis]),
                (&format!("BEFORE_{letter}"), before),
                (
                    &format!("PITCH_{letter}"),
                    input.strides[channel_axis + 1 + axis],
                ),
            ]);
        }
        self.numbers(&[("PITCH_CHANNEL", input.strides[channel_axis])]);
        self.distance("image_start", &["group", "image"], image_start)
    }

    pub(super) fn arguments(&self, finish: Option<&Finish>) -> Vec<Argument> {
        let pointers = self.all_pointers(finish);
        pointers.map(|pointer| pointer.argument.clone()).collect()
    }

    /// `resident` is how many blocks must fit on a multiprocessor, which caps the registers.
    pub(super) fn variant(
        &self,
        finish: Option<&Finish>,
        blocks: usize,
        threads: usize,
        resident: usize,
    ) -> Variant {
        let Self {
            header,
            function,
            form,
            members,
            ..
        } = self;
        let parameters = self.all_pointers(finish).map(Pointer::declaration);
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        let names = self.pointers.iter().map(|pointer| pointer.name.clone());
        let arguments = finish.map(Finish::value).into_iter().chain(names);
        let arguments = arguments.collect::<Vec<_>>().join(", ");
        let definition = finish.map(Finish::definition).unwrap_or_default();
        let entry = format!("{function}_{form}");
        let text = format!(
            "#include \"{header}\"\n\n\
             struct Step {{\n    static constexpr unsigned THREADS = {threads};\n{members}}};\n\n\
             {definition}\
             extern \"C\" __global__ void __launch_bounds__({threads}, {resident})\n\
             {entry}({parameters}) {{\n    {function}<Step>({arguments});\n}}\n"
        );
        Variant::linear(&entry, text, blocks, threads)
    }

    fn all_pointers<'a>(&'a self, finish: Option<&'a Finish>) -> impl Iterator<Item = &'a Pointer> {
        let finishing = finish.into_iter().flat_map(Finish::pointers);
        self.pointers.iter().chain(finishing)
    }

    fn member(&mut self, line: std::fmt::Arguments<'_>) -> &mut Self {
        let _ = writeln!(self.members, "    {line}");
        self
    }
}

impl Pointer {
    /// The view's offset goes into the argument, so that like steps share one source.
    pub(super) fn writing(name: &str, view: &View) -> Self {
        Self {
            pointee: type_name(view.dtype).to_owned(),
            name: name.to_owned(),
            argument: start_of(view),
        }
    }

    pub(super) fn reading(name: &str, view: &View) -> Self {
        Self {
            pointee: format!("const {}", type_name(view.dtype)),
            ..Self::writing(name, view)
        }
    }

    pub(super) fn to_buffer(pointee: &str, name: &str, buffer: usize) -> Self {
        Self {
            pointee: pointee.to_owned(),
            name: name.to_owned(),
            argument: Argument::whole(buffer),
        }
    }

    pub(super) fn declaration(&self) -> String {
        format!("{} *{}", self.pointee, self.name)
    }
}

pub(super) fn start_of(view: &View) -> Argument {
    Argument::Buffer {
        buffer: view.buffer,
        offset: view.offset * view.dtype.size(),
    }
}

/// The `Run` that moves `width` elements along an axis of the view.
pub(super) fn run(view: &View, axis: usize, width: usize) -> String {
    let aligned = view.is_vector(axis, width.min(per_chunk(view.dtype)));
    let stride = if width == 1 { 0 } else { view.strides[axis] };
    format!("Run<{width}, {stride}, {aligned}>")
}

/// How many elements fill the 16 bytes of the widest load.
pub(super) fn per_chunk(dtype: DType) -> usize {
    16 / dtype.size()
}

/// The largest power of two that divides `length` and is at most `most`, itself one.
pub(super) fn widest_run(length: usize, most: usize) -> usize {
    most.min(1 << length.trailing_zeros())
}

fn type_name(dtype: DType) -> &'static str {
    match dtype {
        DType::F16 => "Half",
        _ => "float",
    }
}
