//! The gates that a WGSL shader passes without a GPU: parsing, validation and translation.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::Result;
use benchlab_engine::DType;
use benchlab_engine::kernel::{Gap, Source};
use benchlab_record::{Finding, FindingResult, units};
use naga::back::pipeline_constants::process_overrides;
use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, GlobalUse, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Handle, Module, Scalar, ScalarKind, ShaderStage, Type, TypeInner};

use super::{depth, extensions, formula, padding};
use crate::file::read_text;
use crate::point::Point;

pub const VALIDATION: &str = "shader";
const TRANSLATION: &str = "shader-translation";

pub struct Shader {
    source: Source,
    /// The error points at the source line.
    module: Result<(Module, ModuleInfo), String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub entry_points: Vec<EntryPoint>,
    pub bindings: Vec<Binding>,
    /// By target language, with the error where there is one.
    pub translations: BTreeMap<&'static str, Option<String>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EntryPoint {
    pub name: String,
    pub workgroup_size: [u32; 3],
    pub workgroup_bytes: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub name: String,
    pub group: u32,
    pub binding: u32,
    pub space: AddressSpace,
    /// Where every element has the same one.
    pub dtype: Option<DType>,
    /// With one element in an array of run-time length.
    pub least_bytes: u32,
    /// The offset and stride of an array of run-time length, if it ends in one.
    pub open_array: Option<(u32, u32)>,
    /// By the entry points inspected.
    pub usage: GlobalUse,
}

impl Shader {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(Source::new(
            path.display().to_string(),
            read_text(path)?,
        )))
    }

    pub fn new(mut source: Source) -> Self {
        source.text = extensions::without_subgroups(&source.text);
        let Source { name, text, .. } = &source;
        let module = depth::with_room(|| {
            depth::ensure_shallow(text).map_err(|reason| format!("{name}: {reason}"))?;
            let module = naga::front::wgsl::parse_str(text)
                .map_err(|error| error.emit_to_string_with_path(text, name))?;
            let info = Validator::new(ValidationFlags::all(), Capabilities::all())
                .validate(&module)
                .map_err(|error| error.emit_to_string_with_path(text, name))?;
            Ok((module, info))
        });
        Self {
            module: module.map_err(|error| error.trim_end().to_owned()),
            source,
        }
    }

    /// Of the named compute entry points, in that order, or of all.
    pub fn inspect(
        &self,
        constants: &BTreeMap<String, f64>,
        entries: Option<&[&str]>,
    ) -> Result<Report, String> {
        depth::with_room(|| self.report(constants, entries))
    }

    fn report(
        &self,
        constants: &BTreeMap<String, f64>,
        entries: Option<&[&str]>,
    ) -> Result<Report, String> {
        let (module, info) = self.module.as_ref().map_err(String::clone)?;
        let compute = module
            .entry_points
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.stage == ShaderStage::Compute);
        let declared: Vec<_> = compute
            .map(|(index, entry)| (entry.name.as_str(), index))
            .collect();
        let all: Vec<_> = declared.iter().map(|(name, _)| *name).collect();
        let file = &self.source.name;
        if all.is_empty() {
            return Err(format!("{file} has no @compute entry point"));
        }
        let constants = constants.clone().into_iter().collect();
        let mut report = Report {
            entry_points: Vec::new(),
            bindings: Vec::new(),
            translations: BTreeMap::new(),
        };
        let mut usage = vec![GlobalUse::empty(); module.global_variables.len()];
        for &name in entries.unwrap_or(&all) {
            let Some(&(_, index)) = declared.iter().find(|(declared, _)| *declared == name) else {
                return Err(format!(
                    "{file} has no @compute entry point `{name}`; it has `{}`",
                    all.join("`, `")
                ));
            };
            for (handle, _) in module.global_variables.iter() {
                usage[handle.index()] |= info.get_entry_point(index)[handle];
            }
            let (module, info) =
                process_overrides(module, info, Some((ShaderStage::Compute, name)), &constants)
                    .map_err(|error| format!("{file}: {:#}", anyhow::Error::from(error)))?;
            report
                .entry_points
                .push(describe_entry(name, &module, &info));
            for (language, error) in translate(&module, &info) {
                let known = report.translations.entry(language).or_default();
                *known = known.take().or(error);
            }
        }
        report.bindings = module
            .global_variables
            .iter()
            .filter_map(|(handle, variable)| {
                let slot = variable.binding?;
                let inner = &module.types[variable.ty].inner;
                Some(Binding {
                    name: variable.name.clone().unwrap_or_default(),
                    group: slot.group,
                    binding: slot.binding,
                    space: variable.space,
                    dtype: element_type(module, variable.ty),
                    least_bytes: inner.size(module.to_ctx()),
                    open_array: open_array(module, variable.ty),
                    usage: usage[handle.index()],
                })
            })
            .collect();
        Ok(report)
    }

    /// Each override's name, its key among a pipeline's constants, and whether it has a default.
    pub fn overrides(&self) -> impl Iterator<Item = (&str, String, bool)> {
        let declared = self
            .module
            .iter()
            .flat_map(|(module, _)| module.overrides.iter());
        declared.filter_map(|(_, declared)| {
            let name = declared.name.as_deref()?;
            Some((
                name,
                declared.id.map_or(name.to_owned(), |id| id.to_string()),
                declared.init.is_some(),
            ))
        })
    }

    /// A guess for each override that has no default, which is most often a workgroup size.
    pub fn stand_in_overrides(&self) -> impl Iterator<Item = (&str, String, f64)> {
        self.overrides()
            .filter(|(.., has_default)| !has_default)
            .map(|(name, key, _)| (name, key, 64.0))
    }

    /// With the overrides that the point has axes for.
    pub(super) fn source_at(&self, point: &Point) -> Result<Source> {
        if self.module.is_err() {
            // Its overrides cannot be known, and a syntax error must not pass for a misspelt axis.
            point
                .values()
                .keys()
                .filter(|name| self.source.text.contains(*name))
                .for_each(|name| _ = point.get(name));
        }
        let set = self
            .overrides()
            .filter(|(name, ..)| point.get(name).is_some());
        let constants = set.map(|(name, key, _)| Ok((key, formula::axis(name, point)?)));
        Ok(Source {
            constants: constants.collect::<Result<_>>()?,
            ..self.source.clone()
        })
    }

    pub(super) fn text(&self) -> &str {
        &self.source.text
    }

    pub(super) fn uniform_at(&self, slot: (u32, u32)) -> Option<(&Module, Handle<Type>)> {
        self.variables_at(slot)
            .find(|(_, variable)| variable.space == AddressSpace::Uniform)
            .map(|(module, variable)| (module, variable.ty))
    }

    /// Passes may declare one buffer with different types, and then any byte may hold a value.
    pub(super) fn padding_at(&self, slot: (u32, u32)) -> Vec<Gap> {
        let variables = self.variables_at(slot);
        let mut layouts = variables.map(|(module, variable)| padding::of(module, variable.ty));
        let first = layouts
            .next()
            .filter(|first| layouts.all(|other| other == *first));
        first.unwrap_or_default()
    }

    fn variables_at(
        &self,
        (group, binding): (u32, u32),
    ) -> impl Iterator<Item = (&Module, &naga::GlobalVariable)> {
        let slot = Some(naga::ResourceBinding { group, binding });
        self.module.iter().flat_map(move |(module, _)| {
            let variables = module
                .global_variables
                .iter()
                .map(move |(_, variable)| (module, variable));
            variables.filter(move |(_, variable)| variable.binding == slot)
        })
    }
}

impl Report {
    /// A language that a shader does not translate to stops nothing here, but is no pass either.
    pub fn findings(&self) -> [Finding; 2] {
        let failed = self.translations.values().any(Option::is_some);
        let entries: Vec<_> = self
            .entry_points
            .iter()
            .map(EntryPoint::to_string)
            .collect();
        let bindings = self.bindings.iter().map(Binding::to_string);
        let languages = self
            .translations
            .iter()
            .map(|(language, error)| match error {
                None => format!("translates to {language}"),
                Some(error) => format!("does not translate to {language}: {error}"),
            });
        let finding = |name: &str, result, lines: Vec<String>| Finding {
            name: name.to_owned(),
            result,
            detail: lines.join("; "),
        };
        [
            finding(
                VALIDATION,
                FindingResult::Held,
                entries.into_iter().chain(bindings).collect(),
            ),
            finding(
                TRANSLATION,
                if failed {
                    FindingResult::Doubtful
                } else {
                    FindingResult::Held
                },
                languages.collect(),
            ),
        ]
    }
}

pub(super) fn dtype_of(scalar: Scalar) -> DType {
    match (scalar.kind, scalar.width) {
        (ScalarKind::Float, 2) => DType::F16,
        (ScalarKind::Float, 8) => DType::F64,
        (ScalarKind::Float, _) => DType::F32,
        (ScalarKind::Sint, 2) => DType::I16,
        (ScalarKind::Sint, 8) => DType::I64,
        (ScalarKind::Sint, _) => DType::I32,
        (_, 2) => DType::U16,
        (_, 8) => DType::U64,
        _ => DType::U32,
    }
}

fn element_type(module: &Module, ty: Handle<Type>) -> Option<DType> {
    match &module.types[ty].inner {
        TypeInner::Atomic(scalar) => Some(dtype_of(*scalar)),
        TypeInner::Array { base, .. } => element_type(module, *base),
        TypeInner::Struct { members, .. } => {
            let mut types = members.iter().map(|member| element_type(module, member.ty));
            let first = types.next()?;
            first.filter(|_| types.all(|other| other == first))
        }
        other => other.scalar().map(dtype_of),
    }
}

fn open_array(module: &Module, ty: Handle<Type>) -> Option<(u32, u32)> {
    match &module.types[ty].inner {
        TypeInner::Array {
            size: naga::ArraySize::Dynamic,
            stride,
            ..
        } => Some((0, *stride)),
        TypeInner::Struct { members, .. } => {
            let last = members.last()?;
            open_array(module, last.ty).map(|(_, stride)| (last.offset, stride))
        }
        _ => None,
    }
}

fn describe_entry(name: &str, module: &Module, info: &ModuleInfo) -> EntryPoint {
    let index = module
        .entry_points
        .iter()
        .position(|entry| entry.name == name)
        .unwrap_or_default();
    let used = module
        .global_variables
        .iter()
        .filter(|&(handle, variable)| {
            variable.space == AddressSpace::WorkGroup
                && !info.get_entry_point(index)[handle].is_empty()
        });
    EntryPoint {
        name: name.to_owned(),
        workgroup_size: module.entry_points[index].workgroup_size,
        workgroup_bytes: used
            .map(|(_, variable)| module.types[variable.ty].inner.size(module.to_ctx()))
            .fold(0, u32::saturating_add),
    }
}

/// At language versions that current drivers take.
fn translate(module: &Module, info: &ModuleInfo) -> [(&'static str, Option<String>); 3] {
    let spirv = spv::write_vec(
        module,
        info,
        &spv::Options {
            lang_version: (1, 3),
            ..Default::default()
        },
        None,
    );
    let options = hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_6,
        ..Default::default()
    };
    let direct =
        hlsl::Writer::new(String::new(), &options, &Default::default()).write(module, info, None);
    [
        ("SPIR-V", spirv.err().map(|error| error.to_string())),
        ("MSL", metal_error(module, info)),
        ("HLSL", direct.err().map(|error| error.to_string())),
    ]
}

fn metal_error(module: &Module, info: &ModuleInfo) -> Option<String> {
    // naga's writer panics on this type, where it should return an error.
    if (module.types.iter()).any(|(_, one)| one.inner.scalar() == Some(Scalar::F64)) {
        return Some("Metal has no f64".to_owned());
    }
    let metal = msl::write_string(
        module,
        info,
        &msl::Options {
            lang_version: (3, 0),
            ..Default::default()
        },
        &Default::default(),
    );
    match metal {
        Ok((_, translated)) => translated
            .entry_point_names
            .into_iter()
            .find_map(Result::err)
            .map(|error| error.to_string()),
        Err(error) => Some(error.to_string()),
    }
}

impl fmt::Display for EntryPoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([x, y, z], memory) = (
            self.workgroup_size,
            units::display(self.workgroup_bytes.into(), units::BYTES),
        );
        write!(
            formatter,
            "entry point `{}`: workgroup {x}×{y}×{z}, {memory} of workgroup memory",
            self.name
        )
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.space {
            AddressSpace::Uniform => "uniform",
            AddressSpace::Storage { access } if access.contains(naga::StorageAccess::STORE) => {
                "read-write storage"
            }
            AddressSpace::Storage { .. } => "read-only storage",
            _ => "not a buffer",
        };
        let Self {
            name,
            group,
            binding,
            least_bytes,
            ..
        } = self;
        let least = if self.open_array.is_none() {
            ""
        } else {
            "at least "
        };
        write!(
            formatter,
            "group {group}, binding {binding}: `{name}`, {kind}, {least}{least_bytes} bytes"
        )
    }
}
