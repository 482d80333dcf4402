//! The gradient of each example's own loss, for a whole batch in one pass: `vmap` of `grad`.
//! Differential privacy needs these, to clip each one before they are averaged.

use gradvet::{DType, Generator, Result, Tensor, grad, vmap};

const BATCH: usize = 8;

/// The weights and biases of a network with one hidden layer.
type Parameters = [Tensor; 4];

/// The cross-entropy of one image with its label.
fn loss([w1, b1, w2, b2]: &Parameters, image: &Tensor, label: &Tensor) -> Result<Tensor> {
    let hidden = (w1.matmul(image)? + b1).tanh()?;
    let logits = w2.matmul(&hidden)? + b2;
    logits.log_softmax(0)?.gather(0, label)?.neg()
}

fn main() -> Result<()> {
    let mut random = Generator::new(0);
    let parameters = [
        random.randn([16, 6], DType::F64)? * 0.4,
        gradvet::zeros(16, DType::F64)?,
        random.randn([3, 16], DType::F64)? * 0.25,
        gradvet::zeros(3, DType::F64)?,
    ];
    let batch = (
        random.randn([BATCH, 6], DType::F64)?,
        random.randint(0, 3, BATCH)?,
    );

    let gradient = |(image, label): &(Tensor, Tensor)| {
        grad(|p: &Parameters| loss(p, image, label))(&parameters)
    };
    let gradients = vmap(gradient)(&batch)?;

    let mut squared_norms = gradvet::zeros(BATCH, DType::F64)?;
    for gradient in &gradients {
        println!("gradients of shape {:?}", gradient.shape());
        squared_norms += gradient.flatten(1, -1)?.square()?.sum(1, false)?;
    }
    println!("norm for each example: {:.3}", squared_norms.sqrt()?);

    let third = gradient(&(batch.0.select(0, 2)?, batch.1.select(0, 2)?))?;
    let difference = (gradients[0].select(0, 2)? - &third[0]).abs()?.max()?;
    assert!(
        difference.item::<f64>()? < 1e-14,
        "each is that example's own gradient"
    );
    Ok(())
}

#[test]
fn runs() -> Result<()> {
    main()
}
