//! Commands with dependencies, made ready to launch as one.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::rc::Rc;

use benchlab_engine::{EngineError, Result};
use cudarc::driver::sys::{self, CUgraph, CUgraphNode, CUmemorytype};

use crate::api::api;
use crate::{Address, Context, KernelCall, Stream};

#[derive(Clone)]
pub enum Command {
    Upload {
        host: *mut u8,
        device: Address,
        len: usize,
    },
    Download {
        host: *mut u8,
        device: Address,
        len: usize,
    },
    Zero {
        device: Address,
        len: usize,
    },
    Kernel(KernelCall),
}

/// Command `to` follows command `from`, which comes earlier in the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    /// Both are kernels, and `to` may start once `from` has, because it waits by itself.
    pub early: bool,
}

pub struct Replay {
    context: Rc<Context>,
    /// They keep the kernels loaded, and own the arguments.
    commands: Vec<Command>,
    form: Form,
}

enum Form {
    Nothing,
    /// A lone kernel starts sooner without a graph round it. These point to its arguments.
    Kernel(Vec<*mut c_void>),
    Graph(sys::CUgraphExec),
}

struct Graph(CUgraph);

/// `CUgraphEdgeData`: from the port that a kernel opens itself, of the programmatic type.
const EARLY_EDGE: [u8; 8] = [1, 0, 1, 0, 0, 0, 0, 0];

impl Replay {
    /// # Safety
    ///
    /// Each kernel's arguments must match its parameters in number and size. Host memory that the
    /// commands name must be pinned, and be alive and unborrowed from a launch to its end.
    pub unsafe fn new(stream: &Stream, commands: Vec<Command>, edges: &[Edge]) -> Result<Self> {
        let form = match commands.as_slice() {
            [] => Form::Nothing,
            [Command::Kernel(call)] => Form::Kernel(call.argument_pointers()),
            _ => Form::Graph(Graph::build(&stream.context, &commands, edges)?.instantiate()?),
        };
        Ok(Self {
            context: stream.context.clone(),
            commands,
            form,
        })
    }

    pub fn command_count(&self) -> usize {
        self.commands.len()
    }

    /// Queued, not awaited.
    pub fn launch(&self, stream: &Stream) -> Result<()> {
        match (&self.form, self.commands.as_slice()) {
            (Form::Graph(graph), _) => {
                // SAFETY: both handles are alive, and the caller of `new` answers for the memory.
                unsafe { (api().cuGraphLaunch)(*graph, stream.handle) }.doing("launch a graph")
            }
            (Form::Kernel(arguments), [Command::Kernel(call)]) => {
                let (grid, block) = (call.grid, call.block);
                // SAFETY: the pointers are to the call's own arguments, which the driver only
                // reads, and the caller of `new` answers for their sizes.
                unsafe {
                    (api().cuLaunchKernel)(
                        call.function.handle,
                        grid[0],
                        grid[1],
                        grid[2],
                        block[0],
                        block[1],
                        block[2],
                        call.shared_bytes,
                        stream.handle,
                        arguments.as_ptr().cast_mut(),
                        null_mut(),
                    )
                }
                .doing("launch a kernel")
            }
            _ => Ok(()),
        }
    }
}

impl Graph {
    fn build(context: &Context, commands: &[Command], edges: &[Edge]) -> Result<Self> {
        let mut handle = null_mut();
        // SAFETY: the pointer is to a live handle.
        unsafe { (api().cuGraphCreate)(&mut handle, 0) }.doing("create a graph")?;
        let graph = Self(handle);
        let nodes = commands.iter().map(|command| graph.add(context, command));
        let nodes = nodes.collect::<Result<Vec<_>>>()?;
        for edge in edges {
            graph.connect(nodes[edge.from], nodes[edge.to], edge.early)?;
        }
        Ok(graph)
    }

    fn add(&self, context: &Context, command: &Command) -> Result<CUgraphNode> {
        let mut node = null_mut();
        match *command {
            Command::Upload { host, device, len } | Command::Download { host, device, len } => {
                let copy = copy(matches!(command, Command::Upload { .. }), host, device, len);
                // SAFETY: the handles are alive, and the driver copies the description.
                unsafe {
                    (api().cuGraphAddMemcpyNode)(
                        &mut node,
                        self.0,
                        null(),
                        0,
                        &copy,
                        context.handle,
                    )
                }
            }
            Command::Zero { device, len } => {
                let fill = sys::CUDA_MEMSET_NODE_PARAMS {
                    dst: device,
                    pitch: 0,
                    value: 0,
                    elementSize: 1,
                    width: len,
                    height: 1,
                };
                // SAFETY: as above.
                unsafe {
                    (api().cuGraphAddMemsetNode)(
                        &mut node,
                        self.0,
                        null(),
                        0,
                        &fill,
                        context.handle,
                    )
                }
            }
            Command::Kernel(ref call) => {
                let mut arguments = call.argument_pointers();
                let kernel = sys::CUDA_KERNEL_NODE_PARAMS {
                    func: call.function.handle,
                    gridDimX: call.grid[0],
                    gridDimY: call.grid[1],
                    gridDimZ: call.grid[2],
                    blockDimX: call.block[0],
                    blockDimY: call.block[1],
                    blockDimZ: call.block[2],
                    sharedMemBytes: call.shared_bytes,
                    kernelParams: arguments.as_mut_ptr(),
                    extra: null_mut(),
                    kern: null_mut(),
                    ctx: null_mut(),
                };
                // SAFETY: as above; it copies the arguments too.
                unsafe { (api().cuGraphAddKernelNode_v2)(&mut node, self.0, null(), 0, &kernel) }
            }
        }
        .doing("add a step to a graph")?;
        Ok(node)
    }

    fn connect(&self, from: CUgraphNode, to: CUgraphNode, early: bool) -> Result<()> {
        if !early {
            // SAFETY: both nodes belong to this graph.
            return unsafe { (api().cuGraphAddDependencies)(self.0, &from, &to, 1) }
                .doing("order two steps of a graph");
        }
        let add = api().add_edges;
        let add = add.ok_or_else(|| EngineError::unsupported("early launches need CUDA 12.3"))?;
        // SAFETY: both nodes belong to this graph, and each array holds one element.
        unsafe { add(self.0, &from, &to, &EARLY_EDGE, 1) }.doing("let a kernel start early")
    }

    fn instantiate(&self) -> Result<sys::CUgraphExec> {
        let mut executable = null_mut();
        // SAFETY: the graph is alive, and the result does not depend on it.
        unsafe { (api().cuGraphInstantiateWithFlags)(&mut executable, self.0, 0) }
            .doing("instantiate a graph")?;
        Ok(executable)
    }
}

/// Graphs know only three-dimensional copies; this one is a single row.
fn copy(upload: bool, host: *mut u8, device: Address, len: usize) -> sys::CUDA_MEMCPY3D {
    let side = |on_host| match on_host {
        true => (CUmemorytype::CU_MEMORYTYPE_HOST, host.cast::<c_void>(), 0),
        false => (CUmemorytype::CU_MEMORYTYPE_DEVICE, null_mut(), device),
    };
    let (source, target) = (side(upload), side(!upload));
    sys::CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: source.0,
        srcHost: source.1,
        srcDevice: source.2,
        srcArray: null_mut(),
        reserved0: null_mut(),
        srcPitch: len,
        srcHeight: 1,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: target.0,
        dstHost: target.1,
        dstDevice: target.2,
        dstArray: null_mut(),
        reserved1: null_mut(),
        dstPitch: len,
        dstHeight: 1,
        WidthInBytes: len,
        Height: 1,
        Depth: 1,
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours, and is destroyed once.
        let _ = unsafe { (api().cuGraphDestroy)(self.0) };
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        if let Form::Graph(graph) = self.form {
            // SAFETY: the graph is ours; the driver lets launches in flight finish.
            let destroy = || unsafe { (api().cuGraphExecDestroy)(graph) };
            self.context.release(destroy);
        }
    }
}
