//! What kernel generation needs to know of a device.

use benchlab_engine::Result;
use benchlab_nvidia::{Attribute, Card};

/// A GPU as kernel generation sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The compute capability without its dot: 90 for `sm_90`.
    pub architecture: u32,
    pub multiprocessors: usize,
    /// The most shared memory that one block may ask for.
    pub shared_bytes: usize,
    pub cache_bytes: usize,
}

impl Target {
    /// For compiling where there is no device.
    pub const A100: Self = Self {
        architecture: 80,
        multiprocessors: 108,
        shared_bytes: 163 << 10,
        cache_bytes: 40 << 20,
    };
    pub const H100: Self = Self {
        architecture: 90,
        multiprocessors: 132,
        shared_bytes: 227 << 10,
        cache_bytes: 50 << 20,
    };

    pub(crate) fn of(card: Card) -> Result<Self> {
        let read = |attribute| card.attribute(attribute);
        Ok(Self {
            architecture: card.architecture()?,
            multiprocessors: read(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            cache_bytes: read(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
        })
    }

    /// Those with the f16 and tf32 shapes that our kernels use, and asynchronous copies.
    pub(crate) fn has_tensor_cores(self) -> bool {
        self.architecture >= 80
    }

    /// Whether a kernel may start before the one that it depends on has ended.
    pub(crate) fn launches_early(self) -> bool {
        self.architecture >= 90
    }
}
