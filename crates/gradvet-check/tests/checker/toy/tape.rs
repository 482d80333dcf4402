//! Tensors as handles into one tape for each thread, and the two sweeps over it.

use gradvet_check::{Array, Buffer, DType};
use std::cell::{Cell, RefCell};
use std::{rc::Rc, sync::Arc};

/// A tensor. Two handles are equal when they are the very same tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tensor(usize);

type Rule = Rc<dyn Fn(Tensor) -> Tensor>;

/// How a tensor depends on one earlier tensor.
#[derive(Clone)]
struct Edge {
    parent: Tensor,
    vjp: Option<Rule>,
    jvp: Option<Rule>,
    accumulates: bool,
}

#[derive(Clone)]
struct Node {
    dtype: DType,
    shape: Vec<usize>,
    /// Row-major; a complex element takes two.
    values: Arc<Vec<f64>>,
    /// The caller's array, where that is not contiguous.
    strided: Option<Array>,
    /// The tensor whose memory this one shares.
    base: Option<Tensor>,
    /// Whether this is a custom operator. Its first edge leads to its body.
    custom: bool,
    edges: Vec<Edge>,
}

/// What an operator can find out about the way in which it is being run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    /// Gradients are being tracked.
    pub tracking: bool,
    /// Under `vmap`, or in a backward pass over a stack of cotangents.
    pub batched: bool,
    /// In a backward pass in which an output of the function has no cotangent.
    pub absent_cotangent: bool,
    /// How many calls came before this one.
    pub call: u64,
}

thread_local! {
    static TAPE: RefCell<Vec<Node>> = const { RefCell::new(Vec::new()) };
    static MODE: Cell<Mode> = Cell::default();
}

pub fn mode() -> Mode {
    MODE.get()
}

/// Runs `body` in a changed mode.
pub(super) fn in_mode<R>(change: impl FnOnce(&mut Mode), body: impl FnOnce() -> R) -> R {
    let outer = mode();
    let mut inner = outer;
    change(&mut inner);
    MODE.set(inner);
    let result = body();
    MODE.set(outer);
    result
}

/// Forgets every tensor and starts call number `call`.
pub(super) fn restart(call: u64) {
    TAPE.with_borrow_mut(Vec::clear);
    MODE.set(Mode {
        call,
        ..Mode::default()
    });
}

pub(super) fn position() -> usize {
    TAPE.with_borrow(Vec::len)
}

impl Tensor {
    /// A constant, rounded to `dtype`.
    pub fn new(dtype: DType, shape: &[usize], mut values: Vec<f64>) -> Self {
        if dtype.real() != DType::F64 {
            values
                .iter_mut()
                .for_each(|value| *value = dtype.round(*value));
        }
        Self::record(dtype, shape, Arc::new(values))
    }

    fn record(dtype: DType, shape: &[usize], values: Arc<Vec<f64>>) -> Self {
        let node = Node {
            dtype,
            shape: shape.to_vec(),
            values,
            strided: None,
            base: None,
            custom: false,
            edges: Vec::new(),
        };
        TAPE.with_borrow_mut(|tape| tape.push(node));
        Self(position() - 1)
    }

    pub(super) fn from_array(array: &Array) -> Self {
        let values = match array.buffer() {
            Buffer::Floats(values) if array.is_contiguous() => values.clone(),
            _ => Arc::new(array.values().into_owned()),
        };
        let tensor = Self::record(array.dtype(), array.shape(), values);
        tensor.node(|node| node.strided = (!array.is_contiguous()).then(|| array.clone()));
        tensor
    }

    pub(super) fn to_array(self) -> Array {
        Array::from_f64(self.dtype(), &self.shape(), self.values().to_vec())
            .expect("a tensor has a value for each element")
    }

    fn node<R>(self, visit: impl FnOnce(&mut Node) -> R) -> R {
        TAPE.with_borrow_mut(|tape| visit(&mut tape[self.0]))
    }

    pub fn dtype(self) -> DType {
        self.node(|node| node.dtype)
    }

    pub fn shape(self) -> Vec<usize> {
        self.node(|node| node.shape.clone())
    }

    pub fn values(self) -> Arc<Vec<f64>> {
        self.node(|node| node.values.clone())
    }

    pub fn zeros_like(self) -> Self {
        Self::new(self.dtype(), &self.shape(), vec![0.0; self.values().len()])
    }

    /// The same values, with no derivative.
    pub fn detach(self) -> Self {
        Self::record(self.dtype(), &self.shape(), self.values())
    }

    /// Another handle to the same memory, with a gradient of its own.
    pub(super) fn alias(self) -> Self {
        let alias = self.detach().linear(self, |g| g, |t| t);
        let strided = self.node(|node| node.strided.clone());
        alias.node(|node| (node.strided, node.base) = (strided, Some(self)));
        alias
    }

    /// Writes into this tensor's memory, unknown to the tape.
    pub fn overwrite(self, source: Self) -> Self {
        let values = source.values();
        self.node(|node| node.values = values);
        if let Some(base) = self.node(|node| node.base) {
            base.overwrite(source);
        }
        self
    }

    /// What a kernel reads if it takes the data pointer and ignores the strides.
    pub fn ignoring_strides(self) -> Self {
        self.misread(Array::offset)
    }

    /// What a kernel reads if it handles strides by a copy, but takes a row-major view to start
    /// where its buffer does.
    pub fn ignoring_offset(self) -> Self {
        match self.node(|node| node.strided.as_ref().map(Array::offset)) {
            Some(1..) => self.misread(|_| 0),
            _ => self,
        }
    }

    /// Whether an axis has stride 0.
    pub fn is_broadcast(self) -> bool {
        self.node(|node| {
            node.strided
                .as_ref()
                .is_some_and(|array| array.strides().contains(&0))
        })
    }

    fn misread(self, start: fn(&Array) -> usize) -> Self {
        let Some(array) = self.node(|node| node.strided.clone()) else {
            return self;
        };
        let Buffer::Floats(memory) = array.buffer() else {
            return self;
        };
        let read = memory
            .iter()
            .skip(start(&array))
            .copied()
            .chain(std::iter::repeat(0.0));
        let values = read.take(array.len()).collect();
        Self::new(array.dtype(), array.shape(), values).linear(self, |g| g, |t| t)
    }

    /// Records that this new tensor depends on `parent`, by a linear map and its transpose.
    pub(super) fn linear(
        self,
        parent: Self,
        vjp: impl Fn(Self) -> Self + 'static,
        jvp: impl Fn(Self) -> Self + 'static,
    ) -> Self {
        if self.dtype().is_differentiable() && parent.dtype().is_differentiable() {
            self.link(parent, Some(Rc::new(vjp)), Some(Rc::new(jvp)));
        }
        self
    }

    fn link(self, parent: Self, vjp: Option<Rule>, jvp: Option<Rule>) -> Self {
        self.node(|node| {
            node.edges.push(Edge {
                parent,
                vjp,
                jvp,
                accumulates: true,
            })
        });
        self
    }

    fn customised(self, cut: fn(&mut Edge)) -> Self {
        let is_custom = self.node(|node| node.custom);
        let operator = if is_custom {
            self
        } else {
            self.detach().linear(self, |g| g, |t| t)
        };
        operator.node(|node| {
            node.custom = true;
            cut(&mut node.edges[0]);
        });
        operator
    }

    /// Makes this the result of a custom operator, whose backward pass gives `rule(cotangent)`
    /// for `input`. Call it once for each input. Forward mode still goes through the body.
    pub fn vjp(self, input: Self, rule: impl Fn(Self) -> Self + 'static) -> Self {
        self.customised(|body| body.vjp = None)
            .link(input, Some(Rc::new(rule)), None)
    }

    /// As [`Tensor::vjp`], for forward mode.
    pub fn jvp(self, input: Self, rule: impl Fn(Self) -> Self + 'static) -> Self {
        self.customised(|body| body.jvp = None)
            .link(input, None, Some(Rc::new(rule)))
    }

    /// One elementwise rule for both modes.
    pub fn rule(self, input: Self, rule: impl Fn(Self) -> Self + Copy + 'static) -> Self {
        self.vjp(input, rule).jvp(input, rule)
    }

    /// Makes the rule that was given last store its gradient with `=` in place of `+=`.
    pub fn assigning(self) -> Self {
        self.node(|node| node.edges.last_mut().expect("a rule").accumulates = false);
        self
    }
}

/// The part of the tape that one transform differentiates: its `leaves`, up to `end`.
pub(super) struct Graph {
    pub start: usize,
    pub end: usize,
    pub leaves: Vec<Tensor>,
}

/// A cotangent or tangent for each tensor of a [`Graph`] that has one.
struct Slots {
    start: usize,
    slots: Vec<Option<Tensor>>,
}

impl Slots {
    fn get(&self, of: Tensor) -> Option<Tensor> {
        self.slots[of.0.checked_sub(self.start)?]
    }

    fn store(&mut self, of: Tensor, term: Tensor, accumulate: bool) {
        let earlier = self.get(of).filter(|_| accumulate);
        if let Some(at) = of.0.checked_sub(self.start) {
            self.slots[at] = Some(earlier.map_or(term, |earlier| earlier + term));
        }
    }

    fn read(&self, of: &[Tensor]) -> Vec<Tensor> {
        of.iter()
            .map(|&of| self.get(of).unwrap_or_else(|| of.zeros_like()))
            .collect()
    }
}

impl Graph {
    fn seeded(&self, tensors: &[Tensor], seeds: &[Tensor]) -> Slots {
        let mut slots = Slots {
            start: self.start,
            slots: vec![None; self.end - self.start],
        };
        for (&tensor, &seed) in tensors.iter().zip(seeds) {
            assert_eq!(
                tensor.shape(),
                seed.shape(),
                "a cotangent or tangent has the wrong shape"
            );
            slots.store(tensor, seed, true);
        }
        slots
    }

    /// The edges that start at a tensor that depends on the leaves, each with its end, in order.
    fn live_edges(&self) -> Vec<(Tensor, Edge)> {
        let mut live = vec![false; self.end];
        self.leaves.iter().for_each(|leaf| live[leaf.0] = true);
        let mut edges = Vec::new();
        for child in (self.start..self.end).map(Tensor) {
            for edge in child.node(|node| node.edges.clone()) {
                if live[edge.parent.0] {
                    live[child.0] = true;
                    edges.push((child, edge));
                }
            }
        }
        edges
    }

    /// The gradient of each leaf.
    pub fn reverse(&self, outputs: &[Tensor], cotangents: &[Tensor]) -> Vec<Tensor> {
        let mut slots = self.seeded(outputs, cotangents);
        for (child, edge) in self.live_edges().into_iter().rev() {
            if let (Some(cotangent), Some(vjp)) = (slots.get(child), edge.vjp) {
                slots.store(edge.parent, vjp(cotangent), edge.accumulates);
            }
        }
        slots.read(&self.leaves)
    }

    /// The tangent of each of `outputs`.
    pub fn forward(&self, outputs: &[Tensor], tangents: &[Tensor]) -> Vec<Tensor> {
        let mut slots = self.seeded(&self.leaves, tangents);
        for (child, edge) in self.live_edges() {
            if let (Some(tangent), Some(jvp)) = (slots.get(edge.parent), edge.jvp) {
                slots.store(child, jvp(tangent), edge.accumulates);
            }
        }
        slots.read(outputs)
    }
}
