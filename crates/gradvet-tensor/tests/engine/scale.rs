//! Deep graphs, long runs and threads.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Barrier;
use std::thread;

use gradvet_tensor::autograd::{self, Options};
use gradvet_tensor::*;

use crate::{assert_close, values};

thread_local! {
    /// The bytes that this thread has allocated and not freed.
    static LIVE: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to `System` unchanged, and the counter allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE.set(LIVE.get().wrapping_add_unsigned(layout.size()));
        // SAFETY: the caller upholds the contract of `alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.set(LIVE.get().wrapping_sub_unsigned(layout.size()));
        // SAFETY: the caller upholds the contract of `dealloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn on_a_small_stack(test: fn() -> Result<()>) -> Result<()> {
    thread::Builder::new()
        .stack_size(2 << 20)
        .spawn(test)
        .unwrap()
        .join()
        .unwrap()
}

/// `x` to the power `length + 1`, one product at a time. Each node saves the result before it.
fn chain(x: &Tensor, length: usize) -> Result<Tensor> {
    (0..length).try_fold(x.clone(), |y, _| y.mul(x))
}

#[test]
fn a_million_operations_run_backward_and_are_dropped() -> Result<()> {
    on_a_small_stack(|| {
        let x = Tensor::new(1.0)?.requires_grad_(true)?;
        let y = chain(&x, 1_000_000)?;
        autograd::backward(&[&y], &Options::new().retain_graph(true))?;
        assert_eq!(values(&x.grad().unwrap()), [1_000_001.0]);
        assert_eq!(format!("{y:?}"), "tensor(1.0000, dtype=f64, requires_grad)");
        Ok(())
    })
}

#[test]
fn a_deep_chain_is_differentiated_twice() -> Result<()> {
    on_a_small_stack(|| {
        let second = grad(grad(|x: &Tensor| chain(x, 100_000)))(&Tensor::new(1.0)?)?;
        assert_eq!(values(&second), [100_001.0 * 100_000.0]);
        Ok(())
    })
}

#[test]
fn memory_is_flat_over_a_long_training_run() -> Result<()> {
    for create_graph in [false, true] {
        let mut weights = zeros(8, DType::F64)?.requires_grad_(true)?;
        let mut after_warm_up = 0;
        for step in 0..100_000 {
            weights.zero_grad();
            let loss = weights.exp()?.sub(2)?.square()?.sum_all()?;
            autograd::backward(&[&loss], &Options::new().create_graph(create_graph))?;
            no_grad(|| weights.sub_scaled_(weights.grad().unwrap(), 0.05).map(drop))?;
            match step {
                100 => after_warm_up = LIVE.get(),
                99_999 => assert_eq!(LIVE.get(), after_warm_up),
                _ => {}
            }
        }
        assert_close(&weights, &[2f64.ln(); 8], 1e-14);
    }
    Ok(())
}

#[test]
fn a_leaf_whose_gradient_holds_its_graph_is_freed() -> Result<()> {
    let before = LIVE.get();
    {
        let x = ones(8, DType::F64)?.requires_grad_(true)?;
        autograd::backward(&[&x.exp()?.sum_all()?], &Options::new().create_graph(true))?;
        assert!(x.grad().unwrap().requires_grad());
    }
    assert_eq!(LIVE.get(), before);
    Ok(())
}

#[test]
fn threads_do_not_see_each_others_state() -> Result<()> {
    const ROUNDS: usize = 200;
    let (shared, together) = (Tensor::new(3.0)?.requires_grad_(true)?, Barrier::new(3));
    let differentiate = |power: i32| {
        together.wait();
        let x = Tensor::new([1.0, 1.0]).unwrap();
        for _ in 0..ROUNDS {
            let second = vmap(grad(grad(|x: &Tensor| x.pow(power))))(&x).unwrap();
            assert_eq!(values(&second), [f64::from(power * (power - 1)); 2]);
            (&shared * power).backward().unwrap();
        }
    };
    thread::scope(|scope| {
        let workers = [4, 5].map(|power| scope.spawn(move || differentiate(power)));
        no_grad(|| {
            together.wait();
            workers.map(|worker| worker.join().unwrap())
        })
    });
    assert_eq!(values(&shared.grad().unwrap()), [9.0 * ROUNDS as f64]);
    Ok(())
}
