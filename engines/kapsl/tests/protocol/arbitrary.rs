//! Seeded properties of the decoder, with an allocator that notes the largest size asked for.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use benchlab_engine::remote::Dialect;
use benchlab_kapsl::wire::{
    Element, LARGEST_PAYLOAD, Metadata, Operation, Packet, Request, read_payload,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

thread_local! {
    static LARGEST: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: the caller's promises are those that the system's allocator needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the block came from the system's allocator, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn largest_allocation(work: impl FnOnce()) -> usize {
    LARGEST.set(0);
    work();
    LARGEST.get()
}

fn packets() -> impl Strategy<Value = Packet<'static>> {
    use Element::*;
    let elements = select(&[Float32, Float64, Float16, Int32, Int64, Uint8, Text][..]);
    (vec(0..4_usize, 0..4), elements, any::<u8>()).prop_map(|(shape, element, first)| {
        let size = shape.iter().product::<usize>() * element.dtype().size();
        let data: Vec<_> = (0..size)
            .map(|index| first.wrapping_add(index as u8))
            .collect();
        Packet {
            shape,
            element,
            data: data.into(),
        }
    })
}

fn requests() -> impl Strategy<Value = (Request<'static>, Dialect)> {
    let names = || select(&["", "mask", "größe"][..]);
    let metadata = (proptest::option::of(names()), any::<Option<u32>>());
    let dialects = select(&[Dialect::Bare, Dialect::Kirq][..]);
    (
        packets(),
        vec((names(), packets()), 0..3),
        metadata,
        dialects,
    )
        .prop_map(|(input, named_inputs, (token, max_tokens), dialect)| {
            (
                Request {
                    input,
                    named_inputs,
                    metadata: Metadata { token, max_tokens },
                },
                dialect,
            )
        })
}

fn payload(request: &Request<'_>, dialect: Dialect) -> Vec<u8> {
    request
        .frame(0, Operation::Infer, dialect)
        .to_vec()
        .split_off(12)
}

/// Whatever the bytes, decoding ends, allocates little, and accepts only tensors that are whole.
fn check_decoding(bytes: &[u8]) {
    let largest = largest_allocation(|| {
        let request = Request::decode(bytes).into_iter();
        let of_request = request.flat_map(|request| {
            request
                .named_inputs
                .into_iter()
                .map(|(_, packet)| packet)
                .chain([request.input])
        });
        for packet in of_request.chain(Packet::decode(bytes)) {
            let packet = packet.with_true_shape();
            let spec =
                benchlab_engine::TensorSpec::new("any", packet.element.dtype(), packet.shape);
            assert_eq!(spec.byte_len(), packet.data.len());
        }
    });
    assert!(
        largest <= 1024 + 4 * bytes.len(),
        "{largest} bytes were allocated for {}",
        bytes.len()
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_is_read_back((request, dialect) in requests()) {
        let bytes = payload(&request, dialect);
        prop_assert_eq!(Request::decode(&bytes), Ok(request));
    }

    /// Mostly zeros, because evenly random bytes never get past the first length.
    #[test]
    fn arbitrary_bytes_do_no_harm(bytes in vec(prop_oneof![6 => Just(0), 1 => 0..8_u8, 1 => any::<u8>()], 0..100), is_marked: bool) {
        check_decoding(&[if is_marked { b"KIRQ\x01\0" } else { &b""[..] }, &bytes].concat());
    }

    #[test]
    fn damaged_requests_do_no_harm((request, dialect) in requests(), damage in vec(any::<(Index, u8)>(), 1..4)) {
        let mut bytes = payload(&request, dialect);
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        check_decoding(&bytes);
    }

    #[test]
    fn a_marked_request_cut_short_is_refused((request, _) in requests(), cut: Index) {
        let bytes = payload(&request, Dialect::Kirq);
        prop_assert!(Request::decode(&bytes[..cut.index(bytes.len())]).is_err());
    }
}

#[test]
fn a_claimed_size_is_not_allocated() {
    let sent = vec![0; 100_000];
    let largest = largest_allocation(|| {
        assert!(read_payload(sent.as_slice(), LARGEST_PAYLOAD, &mut Vec::new()).is_err())
    });
    assert!(largest <= 2 * sent.len());
}
