// The index of RxJS loads some two hundred files, a third of the time that importing Troupe would take. This is the same class.
export { Subject } from "rxjs/internal/Subject";
