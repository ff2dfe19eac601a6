//! Checks that hold on any backend, against the standard library and i128. The GPU's tests call them too.

use fastrand::Rng;

use super::{Array, Backend, Element, Result};

const EDGES: [i64; 14] = [i64::MIN, i64::MIN + 1, -(1 << 32), -7, -2, -1, 0, 1, 2, 3, 63, 64, 1 << 32, i64::MAX];

fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

fn all<T: Element>(array: Result<Array<T>>) -> Vec<T> {
    array.unwrap().download().unwrap()
}

fn check_integers<T: Element<Sum = i64> + Ord>(backend: &Backend, values: &[T], bins: usize, low: T, high: T) {
    let (array, mut sums) = (backend.upload(values).unwrap(), vec![0]);
    values.iter().for_each(|value| sums.push(sums[sums.len() - 1] + value.key()));
    assert!(array.download().unwrap() == values);
    assert_eq!(array.sum().unwrap(), sums[values.len()], "{array:?}");
    assert_eq!(array.min().unwrap(), values.iter().copied().min());
    assert_eq!(array.max().unwrap(), values.iter().copied().max());
    assert!(all(array.inclusive_scan()) == sums[1..], "{array:?}");
    assert!(all(array.exclusive_scan()) == sums[..values.len()], "{array:?}");
    let (mut counts, distance) = (vec![0; bins], |value: T| i128::from(value.key()) - i128::from(low.key()));
    for value in values.iter().filter(|value| (low..=high).contains(value)) {
        counts[(distance(*value) * bins as i128 / (distance(high) + 1)) as usize] += 1;
    }
    assert!(all(array.histogram(bins, low..=high)) == counts, "{array:?}");
}

pub fn folds_match_the_reference(backend: &Backend, lengths: &[usize]) {
    let mut rng = Rng::with_seed(1);
    for &len in lengths {
        let bytes: Vec<u8> = (0..len).map(|_| rng.u8(..)).collect();
        check_integers(backend, &bytes, 256, 0, 255);
        check_integers(backend, &bytes[..len.min(500)], 7, 16, 235);
        check_integers(backend, &(0..len).map(|_| rng.i32(..)).collect::<Vec<_>>(), 3000, -1 << 30, i32::MAX);
        let wide: Vec<i64> = (0..len).map(|_| rng.i64(..) / len as i64).collect();
        check_integers(backend, &wide, 1000, i64::MIN, i64::MAX);

        let reals: Vec<f32> = (0..len).map(|_| rng.f32() * 5.0 - 1.0).collect();
        let (array, mut exact, mut counts) = (backend.upload(&reals).unwrap(), 0.0, [0; 8]);
        let is_near = |found: f32, exact: f64| (f64::from(found) - exact).abs() <= 1.2e-7 * exact.abs().max(1.0);
        for ((value, with), before) in reals.iter().zip(all(array.inclusive_scan())).zip(all(array.exclusive_scan())) {
            assert!(is_near(before, exact) && is_near(with, exact + f64::from(*value)), "{before} for {exact}");
            exact += f64::from(*value);
            if (0.0..=2.0).contains(value) {
                counts[((value * 4.0) as usize).min(7)] += 1;
            }
        }
        assert!(is_near(array.sum().unwrap(), exact));
        assert_eq!(array.min().unwrap(), reals.iter().copied().reduce(f32::min));
        assert_eq!(array.max().unwrap(), reals.iter().copied().reduce(f32::max));
        assert_eq!(all(array.histogram(8, 0.0..=2.0)), counts);
    }
}

fn check_sort<T: Element>(backend: &Backend, values: &[T], compare: impl Fn(T, T) -> std::cmp::Ordering) {
    let (array, mut order) = (backend.upload(values).unwrap(), Vec::from_iter(0..values.len() as i64));
    order.sort_by(|a, b| compare(values[*a as usize], values[*b as usize]));
    assert!(all(array.argsort()) == order, "{array:?}");
    let bits = |value: &T| value.key();
    assert!(
        all(array.sort()).iter().map(bits).eq(order.iter().map(|index| bits(&values[*index as usize]))),
        "{array:?}"
    );
}

pub fn sorts_are_stable(backend: &Backend, lengths: &[usize]) {
    let mut rng = Rng::with_seed(2);
    let reals = [0.0, -0.0, f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e-45, -1.5, 1.5];
    for &len in lengths {
        check_sort(backend, &Vec::from_iter((0..len).map(|_| rng.u8(..))), |a, b| a.cmp(&b));
        check_sort(backend, &Vec::from_iter((0..len).map(|_| rng.i32(..))), |a, b| a.cmp(&b));
        check_sort(backend, &Vec::from_iter((0..len).map(|_| EDGES[rng.usize(..EDGES.len())])), |a, b| a.cmp(&b));
        let nan_last = |a: f32, b: f32| a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()));
        check_sort(backend, &Vec::from_iter((0..len).map(|_| reals[rng.usize(..reals.len())])), nan_last);
    }
}

pub fn folds_meet_their_limits(backend: &Backend) {
    let wide = |values: &[i64]| backend.upload(values).unwrap();
    assert_eq!(wide(&[i64::MAX, i64::MAX, i64::MIN, -5]).sum().unwrap(), i64::MAX - 6);
    assert_refused(wide(&[i64::MIN, -1]).sum(), "the sum, -9223372036854775809, overflows i64");
    assert_eq!(all(wide(&[i64::MAX, 1]).exclusive_scan()), [0, i64::MAX]);
    assert_refused(wide(&[i64::MAX, 1]).inclusive_scan(), "overflows i64 at element 1");
    assert_refused(wide(&vec![1 << 50; 9000]).exclusive_scan(), "overflows i64 at element 8191");
    assert_eq!((wide(&[i64::MAX]).min().unwrap(), wide(&[i64::MIN]).max().unwrap()), (Some(i64::MAX), Some(i64::MIN)));
    assert_eq!(all(wide(&EDGES).histogram(2, i64::MIN..=i64::MAX)), [6, 8]);
    assert_refused(wide(&[]).histogram(0, 0..=9), "1 to 1048576 bins");
    assert_refused(wide(&[]).histogram(11, 0..=9), "use 10");

    let real = |values: &[f32]| backend.upload(values).unwrap();
    let odd = real(&[-0.0, 1.0, f32::INFINITY, f32::NAN, -f32::NAN, f32::MAX]);
    assert!([odd.min().unwrap().unwrap(), odd.max().unwrap().unwrap(), odd.sum().unwrap()].iter().all(|x| x.is_nan()));
    assert_eq!(all(odd.histogram(2, 0.0..=1.0)), [1, 1]);
    assert_eq!(all(odd.histogram(2, f32::MIN..=f32::MAX)), [0, 3]);
    assert_eq!(all(odd.histogram(2, 1.0..=1.0)), [0, 1]);
    assert_refused(odd.histogram(2, 0.0..=f32::NAN), "must be finite");
    assert_eq!(all(real(&[1.0, f32::INFINITY, 1.0]).inclusive_scan()), [1.0, f32::INFINITY, f32::INFINITY]);
    assert_eq!(real(&[1e8, 1.0, -1e8]).sum().unwrap(), 1.0);
    assert_eq!(all(backend.zeros::<i32>(3)), [0; 3]);
}

type Reference = fn(i128, i128) -> Option<i128>;

fn floor_divide(a: i128, b: i128) -> Option<i128> {
    (a * b.signum()).checked_div_euclid(b.abs())
}

pub const INTEGER_FORMULAS: [(&str, Reference); 12] = [
    ("a + b", |a, b| Some(a + b)),
    ("a - b", |a, b| Some(a - b)),
    ("a * b", |a, b| Some(a * b)),
    ("a // b", floor_divide),
    ("a % b", |a, b| Some(a - b * floor_divide(a, b)?)),
    ("a ** b", |a, b| a.checked_pow(u32::try_from(if b > 200 { 200 + b % 2 } else { b }).ok()?)),
    ("-a", |a, _| Some(-a)),
    ("abs(floor(a))", |a, _| Some(a.abs())),
    ("a == 3 ? min(a, b) : max(a, b)", |a, b| Some(if a == 3 { a.min(b) } else { a.max(b) })),
    ("param k = -2; (a < b) + k * (a <= b)", |a, b| Some(i128::from(a < b) - 2 * i128::from(a <= b))),
    ("b == 0 ? 9007199254740993 : a // b", |a, b| floor_divide(a, b).or(Some(9_007_199_254_740_993))),
    ("b != 0 and a % b == 0", |a, b| Some((b != 0 && a % b == 0).into())),
];

pub fn maps_are_exact_or_refused(backend: &Backend) {
    for (formula, reference) in INTEGER_FORMULAS {
        for (a, b) in EDGES.into_iter().flat_map(|a| EDGES.map(|b| (a, b))) {
            let found = backend.upload(&[a]).unwrap().map_with(&backend.upload(&[b]).unwrap(), formula);
            let exact = reference(a.into(), b.into()).and_then(|exact| i64::try_from(exact).ok());
            assert_eq!(found.ok().map(|found| found.download().unwrap()[0]), exact, "{formula} for {a} and {b}");
        }
    }
    for len in [0, 1, 1025, 40_000] {
        let ramp = backend.zeros::<i32>(len).unwrap().map("7 - i").unwrap();
        assert!(all(ramp.map("a * a + i")).into_iter().eq((0..len as i32).map(|i| (7 - i) * (7 - i) + i)));
        let reals = ramp.convert::<f32>().unwrap();
        let found = all(reals.map_with(&reals, "param k = 0.5; k * a + i + sin(b / 1024)"));
        let exact = |i: usize| 3.5 + 0.5 * i as f64 + ((7.0 - i as f64) / 1024.0).sin();
        assert!(found.len() == len && (0..len).all(|i| (f64::from(found[i]) - exact(i)).abs() < 2e-3));
    }
    let bytes = backend.upload(&[200u8; 40_000]).unwrap();
    assert_eq!(all(bytes.map_with(&bytes, "(a + b) // 2"))[39_999], 200);
    assert_refused(bytes.map("a + i // 500"), "element 28000 (a = 200): the result, 256, does not fit u8");
    assert_refused(bytes.map("a // (i != 777)"), "element 777 (a = 200): line 1, column 3: this divides by zero");
    assert_refused(bytes.map("a ** 9 % 2"), "overflows i64");
    assert_refused(
        bytes.map("1 + sqrt(a)"),
        "column 5: this needs f32, but the elements are u8; first call convert::<f32>()",
    );
    assert_refused(bytes.map("a / 2"), "write `//`");
    assert_refused(bytes.map("a + b"), "this name is unknown");
    assert_refused(bytes.map_with(&backend.zeros(3).unwrap(), "a"), "40000 and 3");
}

pub fn conversions_lose_nothing_unasked(backend: &Backend) {
    let real = |value: f32| backend.upload(&[0.0, value]).unwrap();
    assert_eq!(all(real(255.0).convert::<u8>()), [0, 255]);
    assert_eq!(all(real(i64::MIN as f32).convert::<i64>()), [0, i64::MIN]);
    for value in [0.5, f32::NAN, f32::INFINITY, i64::MAX as f32, -1e19] {
        assert_refused(real(value).convert::<i64>(), "element 1");
    }
    assert_refused(real(2_147_483_648.0).convert::<i32>(), "this f32 is no i32");
    assert_refused(backend.upload(&[-1i32]).unwrap().convert::<u8>(), "this i32 does not fit u8");
    assert_eq!(all(backend.upload(&[i32::MIN, -1]).unwrap().convert::<i64>()), [-1i64 << 31, -1]);
    assert_eq!(all(backend.upload(&EDGES).unwrap().convert::<f32>()), EDGES.map(|edge| edge as f32));
}

#[test]
fn the_cpu_folds() {
    folds_match_the_reference(&Backend::cpu(), &[0, 1, 17, 65_536, 140_001]);
    folds_meet_their_limits(&Backend::cpu());
    assert_refused(Backend::cpu().zeros::<i64>(usize::MAX), "out of memory");
}

#[test]
fn the_cpu_sorts() {
    sorts_are_stable(&Backend::cpu(), &[0, 1, 17, 1000, 140_001]);
}

#[test]
fn the_cpu_maps_and_converts() {
    maps_are_exact_or_refused(&Backend::cpu());
    conversions_lose_nothing_unasked(&Backend::cpu());
}

#[test]
fn threads_may_share_backends_and_arrays() {
    let (backend, array) = (Backend::cpu(), Backend::cpu().upload(&[1i32, 2]).unwrap());
    let sum = std::thread::scope(|scope| scope.spawn(|| backend.zeros(2)?.map_with(&array, "b")?.sum()).join());
    assert_eq!(sum.unwrap().unwrap(), 3);
}
